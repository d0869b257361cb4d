#include "transport/qp_attributes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace mrc::transport {
namespace {

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  // The verbs mask must have these bits. All other attributes have defaults.
  unsigned required;
  unsigned verbs_allowed;
  unsigned mrc_allowed;
};

// Real programs set more attributes than the API's documentation allows, so each transition accepts
// every attribute that is harmless at that point.
constexpr unsigned kFixedAtRtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr unsigned kFixedAtRts = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT;
constexpr unsigned kAnyTime =
    IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
    IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC;
constexpr auto kMrcAnyTime = static_cast<unsigned>(MRC_QP_HINT | MRC_QP_VENDOR_CFG);
constexpr unsigned kMrcUntilRts =
    MRC_QP_MAX_WIMM | MRC_QP_MPR | MRC_QP_TIMEOUT | MRC_QP_RETRY_CNT | kMrcAnyTime;
constexpr unsigned kMrcUntilRtr = kMrcUntilRts | MRC_QP_MAX_WIMM_DEST | MRC_QP_MPR_DEST |
                                  MRC_QP_CAP | MRC_QP_EV_PROFILE_ID | MRC_QP_CC_PROFILE_ID;

using Transitions = std::array<Transition, 5>;

constexpr Transitions kRcTransitions{{
    {IBV_QPS_RESET, IBV_QPS_INIT, 0, kAnyTime, kMrcUntilRtr},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, kAnyTime, kMrcUntilRtr},
    {IBV_QPS_INIT, IBV_QPS_RTR, kFixedAtRtr, kAnyTime | kFixedAtRtr, kMrcUntilRtr},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, kAnyTime | kFixedAtRts, kMrcUntilRts},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, kAnyTime, kMrcAnyTime},
}};

constexpr unsigned kUdAnyTime =
    IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
constexpr Transitions kUdTransitions{{
    {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_QKEY, kUdAnyTime, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, kUdAnyTime, 0},
    {IBV_QPS_INIT, IBV_QPS_RTR, 0, kUdAnyTime, 0},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, kUdAnyTime | IBV_QP_SQ_PSN, 0},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, kUdAnyTime, 0},
}};

void check_transition(const Transitions& rules, ibv_qp_state from, ibv_qp_state to,
                      const QpChange& change) {
  const auto* rule = std::find_if(rules.begin(), rules.end(), [&](const Transition& t) {
    return t.from == from && t.to == to;
  });
  if (rule == rules.end()) {
    throw Error(to == IBV_QPS_SQD ? EOPNOTSUPP : EINVAL,
                "a QP cannot go from {} to {}; the order is RESET, INIT, RTR, RTS", to_string(from),
                to_string(to));
  }
  if (const unsigned missing = rule->required & ~change.verbs_mask; missing != 0) {
    throw Error(EINVAL, "moving a QP to {} needs {}; the mask lacks {:#x}", to_string(to),
                to == IBV_QPS_INIT  ? "IBV_QP_QKEY"
                : to == IBV_QPS_RTR ? "IBV_QP_AV, PATH_MTU, DEST_QPN and RQ_PSN"
                                    : "IBV_QP_SQ_PSN",
                missing);
  }
  if (const unsigned extra = change.verbs_mask & ~rule->verbs_allowed; extra != 0) {
    throw Error(EINVAL, "the verbs attributes {:#x} cannot be set when a QP moves to {}", extra,
                to_string(to));
  }
  if (const unsigned extra = change.mrc_mask & ~rule->mrc_allowed; extra != 0) {
    throw Error(EINVAL, "the MRC attributes {:#x} cannot be set when a QP moves to {}", extra,
                to_string(to));
  }
}

void check_range(const char* name, uint64_t value, uint64_t least, uint64_t most) {
  if (value < least || value > most) {
    throw Error(EINVAL, "{} is {}; it must be from {} to {}", name, value, least, most);
  }
}

void merge(ibv_qp_attr& to, const ibv_qp_attr& from, unsigned mask) {
  const auto take = [&](unsigned bit, auto member) {
    if ((mask & bit) != 0) to.*member = from.*member;
  };
  take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  take(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  take(IBV_QP_PORT, &ibv_qp_attr::port_num);
  take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  take(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  take(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
}

void merge(mrc_qp_attr& to, const mrc_qp_attr& from, unsigned mask) {
  const auto take = [&](unsigned bit, auto& field, const auto& value) {
    if ((mask & bit) != 0) std::memcpy(&field, &value, sizeof field);
  };
  take(MRC_QP_MAX_WIMM, to.wimm.max_wimm, from.wimm.max_wimm);
  take(MRC_QP_MAX_WIMM_DEST, to.wimm.max_wimm_dest, from.wimm.max_wimm_dest);
  take(MRC_QP_MPR, to.mpr.mpr, from.mpr.mpr);
  take(MRC_QP_MPR_DEST, to.mpr.mpr_dest, from.mpr.mpr_dest);
  take(MRC_QP_TIMEOUT, to.timeout, from.timeout);
  take(MRC_QP_EV_PROFILE_ID, to.profile.ev_profile_id, from.profile.ev_profile_id);
  take(MRC_QP_CC_PROFILE_ID, to.profile.cc_profile_id, from.profile.cc_profile_id);
  take(MRC_QP_RETRY_CNT, to.retry, from.retry);
  take(MRC_QP_CAP, to.cap, from.cap);
  take(MRC_QP_VENDOR_CFG, to.vendor_cfg, from.vendor_cfg);
  if ((mask & MRC_QP_HINT) != 0) to.qp_hint = from.qp_hint;
}

void check_values(const ibv_qp_attr& verbs, unsigned mask) {
  check_range("port_num", verbs.port_num, 1, 1);
  check_range("pkey_index", verbs.pkey_index, 0, 0);
  check_range("path_mtu (enum ibv_mtu)", verbs.path_mtu, IBV_MTU_256, IBV_MTU_4096);
  check_range("dest_qp_num", verbs.dest_qp_num, 0, 0xFFFFFF);
  check_range("timeout", verbs.timeout, 0, 31);
  check_range("min_rnr_timer", verbs.min_rnr_timer, 0, 31);
  if ((mask & IBV_QP_AV) != 0) check_address(verbs.ah_attr);
}

void check_values(const mrc_qp_attr& mrc) {
  check_range("mpr.mpr", mrc.mpr.mpr, 1, kMaxMpr);
  check_range("mpr.mpr_dest", mrc.mpr.mpr_dest, 1, kMaxMpr);
  check_range("wimm.max_wimm", mrc.wimm.max_wimm, 0, kMaxImmediates);
  check_range("wimm.max_wimm_dest", mrc.wimm.max_wimm_dest, 0, kMaxImmediates);
  check_range("the MRC timeout", mrc.timeout, 0, 24);
  check_range("retry.linear_cnt", mrc.retry.linear_cnt, 0, 7);
  check_range("retry.exp_cnt", mrc.retry.exp_cnt, 0, 25);

  constexpr uint32_t kKnown = uint32_t{MRC_QP_CAP_TRIM_NACK_DEST_UNSUPPORTED} |
                              MRC_QP_CAP_DYNAMIC_MPR | MRC_QP_CAP_SVC_TIME_DEST_UNSUPPORTED |
                              MRC_EXT_QP_CAP_NO_FLOW_CONTROL;
  if ((mrc.cap & ~kKnown) != 0) {
    throw Error(
        EINVAL,
        "cap {:#x} has a capability that the device lacks; mrc_query_device lists those it has",
        mrc.cap);
  }
}

}  // namespace

QpAttributes::QpAttributes() {
  verbs.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  verbs.port_num = 1;
  verbs.path_mtu = IBV_MTU_256;
  verbs.timeout = 14;
  verbs.retry_cnt = 7;
  verbs.rnr_retry = kEndlessRnrRetries;
  mrc.mpr = {kDefaultMpr, kDefaultMpr};
  mrc.wimm = {kDefaultImmediates, kDefaultImmediates};
  mrc.timeout = 16;
  mrc.retry = {7, 0};
}

QpAttributes QpAttributes::changed(const QpChange& change, ibv_qp_type type) const {
  if ((change.verbs_mask != 0 && change.verbs == nullptr) ||
      (change.mrc_mask != 0 && change.mrc == nullptr)) {
    throw Error(EINVAL,
                "an attribute mask is not 0, but the pointer to its attribute structure is NULL");
  }
  const ibv_qp_state from = verbs.qp_state;
  const ibv_qp_state to = (change.verbs_mask & IBV_QP_STATE) != 0 ? change.verbs->qp_state : from;
  if (to == IBV_QPS_RESET) return {};

  QpAttributes next = *this;
  next.verbs.qp_state = next.verbs.cur_qp_state = to;
  if (to == IBV_QPS_ERR) return next;

  check_transition(type == IBV_QPT_UD ? kUdTransitions : kRcTransitions, from, to, change);
  if (change.verbs_mask != 0) merge(next.verbs, *change.verbs, change.verbs_mask);
  if (change.mrc_mask != 0) merge(next.mrc, *change.mrc, change.mrc_mask);
  next.mrc_given |= change.mrc_mask;
  next.verbs.rq_psn = wire::Psn(next.verbs.rq_psn).value();
  next.verbs.sq_psn = wire::Psn(next.verbs.sq_psn).value();
  check_values(next.verbs, change.verbs_mask);
  check_values(next.mrc);
  return next;
}

Peer::Identity QpAttributes::peer() const { return peer_at(verbs.ah_attr, verbs.dest_qp_num); }

RetryPolicy QpAttributes::retry_policy() const {
  const bool timeout_given = (mrc_given & MRC_QP_TIMEOUT) != 0;
  const bool counts_given = (mrc_given & MRC_QP_RETRY_CNT) != 0;
  const uint8_t verbs_count = std::min<uint8_t>(verbs.retry_cnt, 7);
  if (!timeout_given && !counts_given) return RetryPolicy::from_verbs(verbs.timeout, verbs_count);
  return RetryPolicy::exact(timeout_given ? RetryPolicy::mrc_timeout(mrc.timeout)
                                          : RetryPolicy::verbs_timeout(verbs.timeout),
                            counts_given ? mrc.retry.linear_cnt : verbs_count,
                            counts_given ? mrc.retry.exp_cnt : 0);
}

Permissions QpAttributes::permissions() const {
  return {.access = verbs.qp_access_flags,
          .read_depth = std::min<uint32_t>(verbs.max_dest_rd_atomic, kMaxReadDepth),
          .rnr_timer = verbs.min_rnr_timer};
}

Requester::Limits QpAttributes::requester_limits(Ordering ordering) const {
  // An immediate draws no RNR NAK with the peer's `min_rnr_timer`, so this QP's own stands in.
  const bool is_endless = ordering == Ordering::kMrc || verbs.rnr_retry >= kEndlessRnrRetries;
  const Duration wait =
      std::max(verbs.rnr_retry * rnr_timer(verbs.min_rnr_timer), kLeastReceiveWait);
  // NICs keep the logarithm of the depth, so programs that give 0 count on getting 1.
  return {.receive_wait = is_endless ? Duration::max() : wait,
          .rnr_retry = verbs.rnr_retry,
          .read_depth = std::clamp<uint32_t>(verbs.max_rd_atomic, 1, kMaxReadDepth)};
}

void check_address(const ibv_ah_attr& address) {
  if (address.is_global == 0) {
    throw Error(EINVAL,
                "on Ethernet a peer is named by its GID; set ah_attr.is_global and grh.dgid");
  }
  check_range("ah_attr.grh.sgid_index", address.grh.sgid_index, 0, kGidCount - 1);
}

Peer::Identity peer_at(const ibv_ah_attr& address, uint32_t qpn) {
  const ibv_global_route& route = address.grh;
  // Many programs set a hop limit of 1 to mean "the same subnet". An MRC fabric routes between its
  // switches, so 1 selects the default hop limit.
  return {std::bit_cast<wire::IpAddress>(route.dgid), qpn,
          route.hop_limit > 1 ? route.hop_limit : uint8_t{0},
          wire::TrafficClass{route.traffic_class}.dscp()};
}

void check_route(const Settings& settings, const Peer::Identity& peer) {
  settings.check_peer_address(peer.address);
  if (const auto& clos = settings.routing.clos;
      clos && path::reach_between(path::Location::of(settings.address),
                                  path::Location::of(peer.address)) > clos->widest()) {
    throw Error(EINVAL,
                "the fabric has no path from {} to {}; in a rail-only fabric, connect NICs of the "
                "same rail",
                settings.address.to_string(), peer.address.to_string());
  }
  if (peer.dscp != 0 && (peer.dscp == settings.dialect.dscp_trimmed ||
                         peer.dscp == settings.dialect.dscp_trimmed_last_hop)) {
    throw Error(EINVAL,
                "traffic_class has DSCP {}, which marks trimmed packets; choose another DSCP",
                peer.dscp);
  }
}

const char* to_string(ibv_qp_state state) {
  constexpr std::array kNames{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return static_cast<size_t>(state) < kNames.size() ? kNames[state] : "an unknown state";
}

}  // namespace mrc::transport
