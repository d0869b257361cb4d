// The ibv_wr_* calls and extended CQs.
#include <mrc_ext.h>

#include <array>
#include <cstring>
#include <functional>
#include <map>
#include <vector>

#include "api/loop.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

struct Builder : Loopback {
  void add_write(uint64_t id, size_t offset) const {
    extended->wr_id = id;
    extended->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(extended, mr->rkey, source + kHalf + offset);
  }

  ibv_qp_ex* extended = ibv_qp_to_qp_ex(qp.get());
  uintptr_t source = reinterpret_cast<uintptr_t>(memory.data());
};

}  // namespace

TEST_CASE("a batch of lists, inline data and an immediate is read back through the extended CQ") {
  Builder b;
  REQUIRE(b.post_receive(9) == 0);
  ibv_wr_start(b.extended);
  b.add_write(1, 0);
  const std::array<ibv_sge, 2> pieces{
      {{b.source, 5000, b.mr->lkey}, {b.source + 5000, 3000, b.mr->lkey}}};
  ibv_wr_set_sge_list(b.extended, pieces.size(), pieces.data());

  b.add_write(2, 8000);
  std::vector<uint8_t> fleeting(&b.memory[8000], &b.memory[8000 + Loopback::kInline]);
  const std::array<ibv_data_buf, 2> halves{
      {{fleeting.data(), 10}, {&fleeting[10], Loopback::kInline - 10}}};
  ibv_wr_set_inline_data_list(b.extended, halves.size(), halves.data());
  std::fill(fleeting.begin(), fleeting.end(), 0);

  b.extended->wr_flags = 0;
  ibv_wr_rdma_write_imm(b.extended, b.mr->rkey, b.source + Loopback::kHalf + 8064, htobe32(77));
  ibv_wr_set_sge(b.extended, b.mr->lkey, b.source + 8064, 100);
  REQUIRE(ibv_wr_complete(b.extended) == 0);

  ibv_cq_ex* cq = b.extended_cq();
  std::map<uint64_t, std::array<uint32_t, 4>> seen;
  REQUIRE(eventually([&] {
    ibv_poll_cq_attr attr{};
    if (ibv_start_poll(cq, &attr) != 0) return false;
    do {
      CHECK(cq->status == IBV_WC_SUCCESS);
      CHECK(ibv_wc_read_qp_num(cq) == b.qp->qp_num);
      seen[cq->wr_id] = {ibv_wc_read_opcode(cq), ibv_wc_read_byte_len(cq), ibv_wc_read_wc_flags(cq),
                         be32toh(ibv_wc_read_imm_data(cq))};
    } while (ibv_next_poll(cq) == 0);
    ibv_end_poll(cq);
    return seen.size() == 3;
  }));
  CHECK(seen[1] == std::array<uint32_t, 4>{IBV_WC_RDMA_WRITE, 8000, 0, 0});
  CHECK(seen[2] == std::array<uint32_t, 4>{IBV_WC_RDMA_WRITE, 64, 0, 0});
  CHECK(seen[9] == std::array<uint32_t, 4>{IBV_WC_RECV_RDMA_WITH_IMM, 100, IBV_WC_WITH_IMM, 77});
  CHECK(b.arrived(8164));
}

TEST_CASE("a batch with a fault in it, or one that is aborted, posts nothing") {
  Builder b;
  const auto outcome = [&](const std::function<void()>& spoil) {
    ibv_wr_start(b.extended);
    b.add_write(1, 100);
    ibv_wr_set_sge(b.extended, b.mr->lkey, b.source, 8);
    spoil();
    return ibv_wr_complete(b.extended);
  };
  CHECK(outcome([&] { ibv_wr_send_inv(b.extended, 0); }) == EOPNOTSUPP);
  CHECK(mentions(mrc_ext_last_error(), "ibv_wr_send_inv is not supported"));
  CHECK(outcome([&] { ibv_wr_local_inv(b.extended, 0); }) == EOPNOTSUPP);
  CHECK(outcome([&] { ibv_wr_set_ud_addr(b.extended, nullptr, 0, 0); }) == EINVAL);
  CHECK(outcome([&] { ibv_wr_set_sge(b.extended, 0, 0, 8); }) == EINVAL);
  CHECK(outcome([&] {
          b.add_write(2, 0);
          ibv_wr_set_inline_data(b.extended, b.memory.data(), Loopback::kInline + 1);
        }) == EINVAL);
  CHECK(outcome([&] {
          for (uint32_t i = 0; i < Loopback::kDepth; ++i) b.add_write(2, 0);
        }) == ENOMEM);
  ibv_wr_start(b.extended);
  b.add_write(3, 100);
  ibv_wr_set_sge(b.extended, b.mr->lkey, b.source, 8);
  ibv_wr_abort(b.extended);

  ibv_wr_start(b.extended);
  b.add_write(4, 0);
  REQUIRE(ibv_wr_complete(b.extended) == 0);
  CHECK(b.next().wr_id == 4);
  CHECK(b.memory[Loopback::kHalf + 100] == 0);
}
