// A wrapper that lets the soak test drive a QP through either the verbs API or the MRC API.
#pragma once

#include <memory>

#include "base/error.hpp"
#include "soak/lane.hpp"

namespace mrc::soak {

// A QP with a CQ of its own, made through either API.
class Queue {
 public:
  static constexpr uint32_t kDepth = 32;

  Queue(const SoakDevice& device, bool plain) {
    const ibv_qp_cap room{2 * kDepth, kDepth, 1, 1, 0};
    if (plain) {
      plain_cq_.reset(ibv_create_cq(device.verbs, 3 * kDepth, nullptr, nullptr, 0));
      ibv_qp_init_attr init{nullptr, plain_cq_.get(), plain_cq_.get(), nullptr, room, IBV_QPT_RC,
                            1};
      plain_.reset(ibv_create_qp(device.pd, &init));
    } else {
      cq_.reset(mrc_create_cq(device.context, 3 * kDepth, nullptr, nullptr, 0));
      mrc_qp_init_attr init{nullptr, cq_.get(), cq_.get(), room, 1, device.pd, 0, {}};
      qp_.reset(mrc_create_qp(device.context, &init));
    }
    check(plain_ || qp_ ? 0 : errno);
  }

  uint32_t number() const {
    uint32_t qpn = plain_ ? plain_->qp_num : 0;
    if (qp_) check(mrc_get_qpn(qp_.get(), &qpn));
    return qpn;
  }
  void modify(ibv_qp_attr attr, int mask) const {
    check(plain_ ? ibv_modify_qp(plain_.get(), &attr, mask)
                 : mrc_modify_qp(qp_.get(), &attr, mask, nullptr, 0));
  }
  void post(ibv_send_wr request) const {
    ibv_send_wr* refused = nullptr;
    check(plain_ ? ibv_post_send(plain_.get(), &request, &refused)
                 : mrc_post_send(qp_.get(), &request, &refused));
  }
  void post(ibv_recv_wr request) const {
    ibv_recv_wr* refused = nullptr;
    check(plain_ ? ibv_post_recv(plain_.get(), &request, &refused)
                 : mrc_post_recv(qp_.get(), &request, &refused));
  }
  bool poll(ibv_wc& completion) const {
    const int count = plain_ ? ibv_poll_cq(plain_cq_.get(), 1, &completion)
                             : mrc_poll_cq(cq_.get(), 1, &completion);
    check(count < 0 ? -count : 0);
    return count == 1;
  }

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, int (*)(T*)>;

  static void check(int code) {
    if (code != 0) throw Error(code, "a call on a QP failed: {}", errno_text(code));
  }

  Owned<ibv_cq> plain_cq_{nullptr, ibv_destroy_cq};
  Owned<mrc_cq> cq_{nullptr, mrc_destroy_cq};
  Owned<ibv_qp> plain_{nullptr, ibv_destroy_qp};
  Owned<mrc_qp> qp_{nullptr, mrc_destroy_qp};
};

}  // namespace mrc::soak
