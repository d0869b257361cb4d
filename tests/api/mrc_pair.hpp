// A fixture for tests of the MRC API (mrc.h), which needs no second process.
#pragma once

#include <utility>
#include <vector>

#include "api/fixture.hpp"

namespace mrc::test {

// Two MRC QPs connected to each other.
struct MrcPair : TestDevice {
  explicit MrcPair(int cq_entries = 64)
      : context(own(mrc_create_context(verbs.get(), nullptr), mrc_destroy_context)),
        channel(own(make_channel(), mrc_destroy_comp_channel)),
        cq(own(mrc_create_cq(context.get(), cq_entries, this, channel.get(), 0), mrc_destroy_cq)),
        a(make_qp()),
        b(make_qp()) {
    connect(a.get(), b.get());
    connect(b.get(), a.get());
  }

  mrc_comp_channel* make_channel() const {
    mrc_comp_channel* made = nullptr;
    mrc_create_comp_channel(context.get(), &made);
    return made;
  }
  mrc_qp_init_attr init() {
    return {this, cq.get(), cq.get(), {4, 4, 1, 1, 64}, 0, pd.get(), 0, {}};
  }
  Owned<mrc_qp> make_qp() {
    mrc_qp_init_attr attr = init();
    return own(mrc_create_qp(context.get(), &attr), mrc_destroy_qp);
  }
  void connect(mrc_qp* qp, mrc_qp* peer) const {
    uint32_t qpn = 0;
    REQUIRE(mrc_get_qpn(peer, &qpn) == 0);
    for (const auto& [state, mask] : std::vector<std::pair<ibv_qp_state, int>>{
             {IBV_QPS_INIT, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
             {IBV_QPS_RTR, kRtrMask},
             {IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                               IBV_QP_RNR_RETRY}}) {
      ibv_qp_attr attr = attributes(state, qpn);
      REQUIRE(mrc_modify_qp(qp, &attr, mask, nullptr, 0) == 0);
    }
  }
  void post(ibv_send_wr request) const {
    ibv_send_wr* refused = nullptr;
    REQUIRE(mrc_post_send(a.get(), &request, &refused) == 0);
  }
  void post_receive() const {
    ibv_recv_wr request{};
    ibv_recv_wr* refused = nullptr;
    REQUIRE(mrc_post_recv(b.get(), &request, &refused) == 0);
  }
  ibv_wc next_completion() const {
    ibv_wc completion{};
    REQUIRE(eventually([&] { return mrc_poll_cq(cq.get(), 1, &completion) == 1; }));
    return completion;
  }
  mrc_async_event next_event() const {
    int fd = -1;
    mrc_async_event event{};
    REQUIRE(mrc_ext_get_async_fd(context.get(), &fd) == 0);
    REQUIRE(readable(fd, 20s));
    REQUIRE(mrc_get_async_event(context.get(), &event) == 0);
    mrc_ack_async_event(&event);
    return event;
  }

  Owned<mrc_context> context;
  Owned<mrc_comp_channel> channel;
  Owned<mrc_cq> cq;
  Owned<mrc_qp> a;
  Owned<mrc_qp> b;
};

}  // namespace mrc::test
