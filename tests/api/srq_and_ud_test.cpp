// SRQs, UD QPs and address handles, as a verbs program sees them.
#include <array>
#include <thread>

#include "api/fixture.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

constexpr uint32_t kQKey = 0x11;

// A UD QP that takes its receives from an SRQ, and sends to itself.
struct Endpoint : TestDevice {
  Endpoint() {
    ibv_qp_attr attr{.qp_state = IBV_QPS_INIT, .qkey = kQKey};
    REQUIRE(ibv_modify_qp(qp.get(), &attr, IBV_QP_STATE | IBV_QP_QKEY) == 0);
    attr.qp_state = IBV_QPS_RTR;
    REQUIRE(ibv_modify_qp(qp.get(), &attr, IBV_QP_STATE) == 0);
    attr.qp_state = IBV_QPS_RTS;
    REQUIRE(ibv_modify_qp(qp.get(), &attr, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
    address.port_num = 1;
  }

  ibv_qp* make_qp() {
    ibv_qp_init_attr_ex init{nullptr, cq.get(), cq.get(), srq.get(), {64, 0, 1, 0, 0}, IBV_QPT_UD};
    init.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    init.pd = pd.get();
    init.send_ops_flags = IBV_QP_EX_WITH_SEND;
    return ibv_create_qp_ex(verbs.get(), &init);
  }
  int post_receive() {
    ibv_sge target{reinterpret_cast<uintptr_t>(&memory[kHalf]), 1024, mr->lkey};
    ibv_recv_wr request{0, nullptr, &target, 1};
    ibv_recv_wr* refused = nullptr;
    return ibv_post_srq_recv(srq.get(), &request, &refused);
  }
  int send(ibv_ah* ah) const {
    ibv_qp_ex* extended = ibv_qp_to_qp_ex(qp.get());
    ibv_wr_start(extended);
    extended->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(extended);
    ibv_wr_set_ud_addr(extended, ah, qp->qp_num, kQKey);
    ibv_wr_set_sge(extended, mr->lkey, reinterpret_cast<uintptr_t>(memory.data()), 8);
    return ibv_wr_complete(extended);
  }
  ibv_wc next_receive() const {
    ibv_wc found{};
    REQUIRE(eventually(
        [&] { return ibv_poll_cq(cq.get(), 1, &found) == 1 && found.opcode == IBV_WC_RECV; }));
    return found;
  }
  ibv_async_event next_event() const {
    ibv_async_event event{};
    REQUIRE(readable(verbs->async_fd, 20s));
    REQUIRE(ibv_get_async_event(verbs.get(), &event) == 0);
    ibv_ack_async_event(&event);
    return event;
  }

  ibv_srq_init_attr limits{this, {4, 1}};
  ibv_ah_attr address = attributes(IBV_QPS_RTR, 0).ah_attr;
  Owned<ibv_cq> cq = own(ibv_create_cq(verbs.get(), 128, nullptr, nullptr, 0), ibv_destroy_cq);
  Owned<ibv_srq> srq = own(ibv_create_srq(pd.get(), &limits), ibv_destroy_srq);
  Owned<ibv_qp> qp = own(make_qp(), ibv_destroy_qp);
};

}  // namespace

TEST_CASE("an SRQ keeps its limits, and raises its events") {
  Endpoint e;
  const auto ah = own(ibv_create_ah(e.pd.get(), &e.address), ibv_destroy_ah);
  for (int i = 0; i < 4; ++i) CHECK(e.post_receive() == 0);
  CHECK(e.post_receive() == ENOMEM);
  CHECK(ibv_destroy_srq(e.srq.get()) == EBUSY);
  ibv_srq_attr attr{.max_wr = 8, .srq_limit = 5};
  CHECK(ibv_modify_srq(e.srq.get(), &attr, IBV_SRQ_LIMIT) == EINVAL);
  CHECK(ibv_modify_srq(e.srq.get(), &attr, IBV_SRQ_MAX_WR) == EOPNOTSUPP);
  attr.srq_limit = 4;
  REQUIRE(ibv_modify_srq(e.srq.get(), &attr, IBV_SRQ_LIMIT) == 0);

  REQUIRE(e.send(ah.get()) == 0);
  CHECK(e.next_receive().byte_len == 48);
  const ibv_async_event limit = e.next_event();
  CHECK(limit.event_type == IBV_EVENT_SRQ_LIMIT_REACHED);
  CHECK(limit.element.srq->srq_context == &e);
  REQUIRE(ibv_query_srq(e.srq.get(), &attr) == 0);
  CHECK(std::array{attr.max_wr, attr.max_sge, attr.srq_limit} == std::array{4U, 1U, 0U});

  ibv_qp_attr error{.qp_state = IBV_QPS_ERR};
  REQUIRE(ibv_modify_qp(e.qp.get(), &error, IBV_QP_STATE) == 0);
  CHECK(e.next_event().event_type == IBV_EVENT_QP_LAST_WQE_REACHED);
}

TEST_CASE("a datagram can be answered from its completion, with a handle that is gone at once") {
  Endpoint e;
  ibv_ah* ah = ibv_create_ah(e.pd.get(), &e.address);
  for (int round = 0; round < 200; ++round) {
    REQUIRE(ah != nullptr);
    REQUIRE(e.post_receive() == 0);
    REQUIRE(e.send(ah) == 0);
    REQUIRE(ibv_destroy_ah(ah) == 0);
    ibv_wc completion = e.next_receive();
    ah = ibv_create_ah_from_wc(e.pd.get(), &completion,
                               reinterpret_cast<ibv_grh*>(&e.memory[Endpoint::kHalf]), 1);
  }
  CHECK(ibv_destroy_ah(ah) == 0);
}

TEST_CASE("an address handle needs a unicast GID, and a datagram needs a handle") {
  Endpoint e;
  CHECK(e.send(nullptr) == EINVAL);
  e.address.grh.dgid.raw[0] = 0xFF;
  CHECK(ibv_create_ah(e.pd.get(), &e.address) == nullptr);
  CHECK(mentions(mrc_ext_last_error(), "must be unicast"));
  e.address.is_global = 0;
  CHECK(ibv_create_ah(e.pd.get(), &e.address) == nullptr);
  CHECK(mentions(mrc_ext_last_error(), "is_global"));
}

TEST_CASE("handles come and go on one thread while another posts to the SRQ", "[threads]") {
  Endpoint e;
  std::atomic<bool> stop = false;
  std::thread poster([&] {
    std::array<ibv_wc, 16> completions{};
    while (!stop) {
      e.post_receive();
      ibv_poll_cq(e.cq.get(), completions.size(), completions.data());
    }
  });
  int sent = 0;
  eventually([&] {
    ibv_ah* ah = ibv_create_ah(e.pd.get(), &e.address);
    sent += e.send(ah) == 0 ? 1 : 0;
    return ibv_destroy_ah(ah) != 0 || sent == 300;
  });
  stop = true;
  poster.join();
  CHECK(sent == 300);
}
