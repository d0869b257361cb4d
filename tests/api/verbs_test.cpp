// The same objects through the plain verbs calls.

#include <mrc_ext.h>

#include <array>
#include <utility>
#include <vector>

#include "api/loop.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("on a plain QP an immediate waits for its receive") {
  Loopback loop;
  REQUIRE(loop.post(loop.write(10000, IBV_WR_RDMA_WRITE_WITH_IMM)) == 0);
  ibv_wc completion{};
  for (int i = 0; i < 1000; ++i) REQUIRE(ibv_poll_cq(loop.cq.get(), 1, &completion) == 0);
  REQUIRE(loop.post_receive() == 0);
  CHECK(loop.succeeds());
  CHECK(loop.succeeds());
  CHECK(loop.arrived(10000));
}

TEST_CASE("a post past the queue's depth is refused, and the QP stays usable") {
  Loopback loop;
  std::vector<ibv_send_wr> list(Loopback::kDepth + 2, loop.write(100));
  for (size_t i = 0; i + 1 < list.size(); ++i) list[i].next = &list[i + 1];
  ibv_send_wr* refused = nullptr;
  CHECK(ibv_post_send(loop.qp.get(), list.data(), &refused) == ENOMEM);
  CHECK(refused == &list[Loopback::kDepth]);
  for (uint32_t i = 0; i < Loopback::kDepth; ++i) CHECK(loop.succeeds());
  CHECK(ibv_post_send(loop.qp.get(), refused, &refused) == 0);
  CHECK(loop.succeeds());
}

TEST_CASE("an error fills in every field, flushes the rest in order, and RESET mends it") {
  Loopback loop;
  ibv_qp_init_attr init{nullptr, loop.cq.get(),   loop.cq.get(),
                        nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC};
  CHECK(ibv_qp_to_qp_ex(own(ibv_create_qp(loop.pd.get(), &init), ibv_destroy_qp).get()) == nullptr);
  for (uint64_t id = 1; id <= 3; ++id) {
    ibv_send_wr request = loop.write(100);
    request.wr_id = id;
    request.send_flags = 0;
    loop.piece.lkey += id == 1 ? 1 : 0;
    REQUIRE(loop.post(request) == 0);
  }
  for (uint64_t id = 1; id <= 3; ++id) {
    const ibv_wc done = loop.next();
    CHECK(done.status == (id == 1 ? IBV_WC_LOC_PROT_ERR : IBV_WC_WR_FLUSH_ERR));
    CHECK(done.wr_id == id);
    CHECK(done.qp_num == loop.qp->qp_num);
    CHECK((done.vendor_err | done.byte_len | done.imm_data | done.src_qp | done.wc_flags |
           done.pkey_index | done.slid | done.sl | done.dlid_path_bits) == 0);
  }
  ibv_qp_attr attr{};
  REQUIRE(ibv_query_qp(loop.qp.get(), &attr, IBV_QP_STATE, &init) == 0);
  CHECK(attr.qp_state == IBV_QPS_ERR);
  CHECK(init.cap.max_inline_data == Loopback::kInline);

  REQUIRE(loop.move_to(IBV_QPS_RESET) == 0);
  loop.connect();
  CHECK(loop.post(loop.write(9000)) == 0);
  CHECK(loop.succeeds());
  CHECK(loop.arrived(9000));
}

TEST_CASE("more completions than slots raise an event, unless the CQ was resized") {
  Loopback loop(nullptr, 1);
  const bool resized = GENERATE(false, true);
  if (resized) {
    REQUIRE(ibv_resize_cq(loop.cq.get(), 3) == 0);
    REQUIRE(loop.cq->cqe >= 3);
  }
  for (int i = 0; i < 3; ++i) REQUIRE(loop.post(loop.write(8)) == 0);
  if (resized) {
    CHECK(loop.succeeds());
    CHECK(loop.succeeds());
    CHECK(loop.succeeds());
    return;
  }
  ibv_async_event event{};
  REQUIRE(readable(loop.verbs->async_fd, 20s));
  REQUIRE(ibv_get_async_event(loop.verbs.get(), &event) == 0);
  CHECK(event.event_type == IBV_EVENT_CQ_ERR);
  CHECK(event.element.cq == loop.cq.get());
  ibv_ack_async_event(&event);
  CHECK(loop.succeeds());
}

TEST_CASE("two CQs on one channel count their events apart") {
  const TestDevice device;
  const auto channel = own(ibv_create_comp_channel(device.verbs.get()), ibv_destroy_comp_channel);
  Loopback first(channel.get());
  Loopback second(channel.get());
  for (Loopback* loop : {&first, &second, &second}) {
    REQUIRE(ibv_req_notify_cq(loop->cq.get(), 0) == 0);
    REQUIRE(loop->post(loop->write(8)) == 0);
    ibv_cq* cq = nullptr;
    void* owner = nullptr;
    REQUIRE(readable(channel->fd, 20s));
    REQUIRE(ibv_get_cq_event(channel.get(), &cq, &owner) == 0);
    CHECK(cq == loop->cq.get());
    CHECK(owner == loop);
    CHECK_FALSE(readable(channel->fd));
  }
  ibv_ack_cq_events(first.cq.get(), 1);
  ibv_ack_cq_events(second.cq.get(), 2);
  for (Loopback* loop : {&first, &second}) {
    loop->qp.reset();
    CHECK(ibv_destroy_cq(loop->cq.release()) == 0);
  }
}

TEST_CASE("regions with an iova, and zero-based ones") {
  Loopback loop;
  const bool zero_based = GENERATE(false, true);
  const auto target =
      own(ibv_reg_mr_iova2(loop.pd.get(), &loop.memory[Loopback::kHalf], 5000, 0x7000,
                           Loopback::kAccess | (zero_based ? IBV_ACCESS_ZERO_BASED : 0)),
          ibv_dereg_mr);
  ibv_send_wr request = loop.write(5000);
  request.wr.rdma = {zero_based ? 0U : 0x7000U, target->rkey};
  CHECK(loop.post(request) == 0);
  CHECK(loop.succeeds());
  CHECK(loop.arrived(5000));
}

TEST_CASE("a region that is registered again has its new range, rights and domain") {
  Loopback loop;
  const auto other = own(ibv_alloc_pd(loop.verbs.get()), ibv_dealloc_pd);
  const auto target = own(ibv_reg_mr(other.get(), loop.memory.data(), 8, 0), ibv_dereg_mr);
  REQUIRE(ibv_rereg_mr(target.get(), IBV_REREG_MR_FLAGS_SUPPORTED, loop.pd.get(),
                       &loop.memory[Loopback::kHalf], 100, Loopback::kAccess) == 0);
  CHECK(ibv_rereg_mr(target.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, nullptr, 100, 0) ==
        IBV_REREG_MR_ERR_INPUT);
  ibv_send_wr request = loop.write(100);
  request.wr.rdma.rkey = target->rkey;
  CHECK(loop.post(request) == 0);
  CHECK(loop.succeeds());
  CHECK(loop.arrived(100));

  REQUIRE(ibv_rereg_mr(target.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0) == 0);
  CHECK(loop.post(request) == 0);
  CHECK_FALSE(loop.succeeds());
}

TEST_CASE("what the device lacks is refused as unsupported") {
  Loopback loop;
  for (const auto& [opcode, name] :
       {std::pair{IBV_WR_SEND_WITH_INV, "IBV_WR_SEND_WITH_INV is"},
        {IBV_WR_LOCAL_INV, "IBV_WR_LOCAL_INV is"},
        {IBV_WR_BIND_MW, "IBV_WR_BIND_MW is"},
        {IBV_WR_ATOMIC_WRITE, "IBV_WR_ATOMIC_WRITE is"},
        {static_cast<ibv_wr_opcode>(12), "the unknown opcode 12 is"}}) {
    CHECK(loop.post(loop.write(8, opcode)) == EOPNOTSUPP);
    CHECK(mentions(mrc_ext_last_error(), name));
  }
  const auto unsupported = [](const void* made) {
    return made == nullptr && std::exchange(errno, 0) == EOPNOTSUPP;
  };
  ibv_qp_init_attr unreliable{nullptr, loop.cq.get(), loop.cq.get(), nullptr, {}, IBV_QPT_UC};
  ibv_srq_init_attr_ex matching{nullptr, {1, 1}, IBV_SRQ_INIT_ATTR_TYPE, IBV_SRQT_TM};
  ibv_ah_attr address{};
  ibv_cq_init_attr_ex timed{1, nullptr, nullptr, 0, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  ibv_alloc_dm_attr on_device{};
  CHECK(unsupported(ibv_create_qp(loop.pd.get(), &unreliable)));
  CHECK(unsupported(ibv_create_srq_ex(loop.verbs.get(), &matching)));
  CHECK(unsupported(ibv_create_cq_ex(loop.verbs.get(), &timed)));
  CHECK(unsupported(ibv_alloc_mw(loop.pd.get(), IBV_MW_TYPE_1)));
  CHECK(unsupported(ibv_alloc_dm(loop.verbs.get(), &on_device)));
  CHECK(unsupported(ibv_reg_dmabuf_mr(loop.pd.get(), 0, 8, 0, -1, 0)));
  CHECK(unsupported(ibv_import_pd(loop.verbs.get(), 1)));
  CHECK(unsupported(ibv_import_mr(loop.pd.get(), 1)));
  ibv_ece ece{};
  CHECK(ibv_query_ece(loop.qp.get(), &ece) == EOPNOTSUPP);
  CHECK(ibv_attach_mcast(loop.qp.get(), &address.grh.dgid, 0) == EOPNOTSUPP);
  CHECK(ibv_query_qp_data_in_order(loop.qp.get(), IBV_WR_RDMA_WRITE, 0) == 0);
  CHECK(loop.post(loop.write(8)) == 0);
  CHECK(loop.succeeds());
}

TEST_CASE("closing a context puts its memory out of reach") {
  // Never destroyed, like the objects of a program that closes its device and no more.
  static Loopback* const closed = new Loopback;
  REQUIRE(ibv_close_device(closed->verbs.get()) == 0);
  ibv_qp_attr attr{};
  ibv_qp_init_attr init{};
  REQUIRE(ibv_query_qp(closed->qp.get(), &attr, IBV_QP_STATE, &init) == 0);
  CHECK(attr.qp_state == IBV_QPS_RESET);
  closed->connect();
  CHECK(closed->post(closed->write(8)) == 0);
  CHECK_FALSE(closed->succeeds());
  CHECK_FALSE(closed->arrived(8));
}
