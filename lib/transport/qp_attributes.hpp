#pragma once

#include <infiniband/verbs.h>
#include <mrc_ext.h>

#include "transport/requester/retry_timer.hpp"
#include "transport/responder/responder.hpp"

namespace mrc::transport {

// Most programs exchange no MRC attributes, so these defaults are part of the wire contract.
constexpr uint8_t kDefaultMpr = 32;
constexpr uint16_t kDefaultImmediates = 32;

constexpr uint8_t kMaxMpr = 255;
constexpr uint16_t kMaxImmediates = 1024;
constexpr int kGidCount = 4;

// One call of modify_qp.
struct QpChange {
  const ibv_qp_attr* verbs = nullptr;
  unsigned verbs_mask = 0;
  const mrc_qp_attr* mrc = nullptr;
  unsigned mrc_mask = 0;
};

// What has been set on a QP, and the rules of the state machine. Plain data: a change is made on
// a copy, so a refused one leaves nothing behind.
struct QpAttributes {
  ibv_qp_attr verbs{};
  mrc_qp_attr mrc{};
  unsigned mrc_given = 0;

  QpAttributes();

  // Throws an Error that names the attribute at fault.
  QpAttributes changed(const QpChange& change) const;

  uint32_t path_mtu() const { return 128U << verbs.path_mtu; }
  Peer::Identity peer() const;
  RetryPolicy retry_policy() const;
  Responder::Permissions permissions(Ordering ordering) const;
};

const char* to_string(ibv_qp_state state);

}  // namespace mrc::transport
