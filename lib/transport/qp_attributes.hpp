// The verbs and MRC attributes of a QP, and the rules for changing them with modify_qp.
//
// The attributes are plain data. A change is made on a copy, so a refused change leaves the QP as
// it was.
#pragma once

#include <infiniband/verbs.h>
#include <mrc_ext.h>

#include "transport/requester/requester.hpp"
#include "transport/responder/responder.hpp"

namespace mrc::transport {

// The MPR (maximum PSN range) is the size of a PSN window, in units of 128 packets. A QP sends
// within its `mpr` and accepts within its `mpr_dest`, so `mpr` should not exceed the peer's
// `mpr_dest`. Most programs set neither, and rely on both ends having this same default.
constexpr uint8_t kDefaultMpr = 32;
// Likewise, this is the default for how many writes with immediate a QP may have outstanding
// (`max_wimm`), and for how many incoming immediates it can hold back until the packets before
// them have arrived (`max_wimm_dest`).
constexpr uint16_t kDefaultImmediates = 32;

constexpr uint8_t kMaxMpr = 255;
constexpr uint16_t kMaxImmediates = 1024;
// The port's GID table has this many entries, and each entry is the device's one address. Programs
// for RoCE often pick index 1 or 3, and so work unchanged.
constexpr int kGidCount = 4;

// The arguments of one call to modify_qp. A pointer may be null if its mask is 0.
struct QpChange {
  const ibv_qp_attr* verbs = nullptr;
  unsigned verbs_mask = 0;
  const mrc_qp_attr* mrc = nullptr;
  unsigned mrc_mask = 0;
};

struct QpAttributes {
  ibv_qp_attr verbs{};
  mrc_qp_attr mrc{};
  // This is the mask of the MRC attributes that the program has set since RESET. retry_policy()
  // needs it to tell a chosen value from a default.
  unsigned mrc_given = 0;

  QpAttributes();

  // Returns a copy with `change` applied, or throws an Error that names the attribute at fault. A
  // move to RESET restores the defaults, and a move to RESET or ERR ignores the other attributes.
  QpAttributes changed(const QpChange& change, ibv_qp_type type) const;

  // Returns the path MTU in bytes.
  uint32_t path_mtu() const { return 128U << verbs.path_mtu; }
  // Returns the remote QP's address and number, and the hop limit and DSCP for packets to that QP.
  Peer::Identity peer() const;
  // Uses MRC's timeout and retry counts where the program has set them, and otherwise those of
  // verbs.
  RetryPolicy retry_policy() const;
  Permissions permissions() const;
  // `ordering` tells a plain QP from an MRC QP, to which `rnr_retry` does not apply.
  Requester::Limits requester_limits(Ordering ordering) const;
};

// Throws unless `address` names a peer in the way that this device needs.
void check_address(const ibv_ah_attr& address);
// Returns the peer that a checked address names.
Peer::Identity peer_at(const ibv_ah_attr& address, uint32_t qpn);
// Throws if the device has no path to the peer, or cannot use the DSCP.
void check_route(const Settings& settings, const Peer::Identity& peer);

const char* to_string(ibv_qp_state state);

}  // namespace mrc::transport
