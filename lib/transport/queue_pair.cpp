// The part of QueuePair that runs the state machine. The data path is in qp_posting.cpp and
// qp_traffic.cpp.
#include "transport/queue_pair.hpp"

#include <optional>
#include <utility>

#include "base/error.hpp"

namespace mrc::transport {

QueuePair::QueuePair(EngineShared& shared, uint32_t number, Setup setup)
    : shared_(shared),
      number_(number),
      setup_(std::move(setup)),
      sends_(setup_.limits, setup_.signal_all, *setup_.send_completions, number),
      receives_(
          {setup_.limits.max_recv_wr, setup_.limits.max_recv_sge, setup_.ordering == Ordering::kRc},
          setup_.domain, setup_.shared_receives, *setup_.receive_completions, number) {}

void QueuePair::modify(const QpChange& change) {
  const QpAttributes next = attributes_.changed(change, setup_.type);
  const ibv_qp_state to = next.verbs.qp_state;
  if (to >= IBV_QPS_INIT && to <= IBV_QPS_RTS && state() != IBV_QPS_RTS) check_profiles(next);
  if (to != state()) {
    if (to == IBV_QPS_RTR) start_receiving(next);
    if (to == IBV_QPS_RTS) start_sending(next);
    if (to == IBV_QPS_ERR) enter_error();
    if (to == IBV_QPS_ERR && setup_.shared_receives != nullptr) setup_.on_last_receive();
    if (to == IBV_QPS_RESET) disconnect();
  }
  attributes_ = next;
  if (responder_) responder_->permit(attributes_.permissions());
  if (requester_) requester_->apply(attributes_.requester_limits(setup_.ordering));
}

void QueuePair::check_profiles(const QpAttributes& attributes) const {
  const auto check = [](const char* kind, uint64_t id, const auto& online) {
    if (id != 0 && !online.contains(id)) {
      throw Error(EINVAL, "{} profile {} is not ONLINE; `mrc ctl show` lists those that are", kind,
                  id);
    }
  };
  check("EV", attributes.mrc.profile.ev_profile_id, shared_.policy().ev_profiles);
  check("CC", attributes.mrc.profile.cc_profile_id, shared_.policy().cc_profiles);
}

Peer::Identity QueuePair::identity_of_peer(const QpAttributes& attributes) const {
  Peer::Identity peer = attributes.peer();
  if (const auto plan = shared_.policy().ev_profile(attributes.mrc.profile.ev_profile_id))
    peer.outer_headers = plan->front().outer_headers();
  return peer;
}

void QueuePair::apply_policy() {
  if (datagram_sender_) datagram_sender_->apply_policy();
  if (!peer_) return;
  // The peer's headers are prebuilt, so a new version of the EV profile is adopted only if it has
  // the same outer headers.
  auto plan = peer_->plan();
  if (const auto next = shared_.policy().ev_profile(attributes_.mrc.profile.ev_profile_id);
      plan && next && next->front().outer_headers() == plan->front().outer_headers()) {
    plan = next;
  }
  const path::EvProfile& profile = plan ? peer_->profile_in(*plan) : peer_->profile();
  if (requester_) requester_->stream().apply(profile);
  if (responder_) responder_->apply(profile);
  peer_->apply(plan);
  if (!requester_ || !cc_profile_) return;
  const auto found = shared_.policy().cc_profiles.find(*cc_profile_);
  if (found != shared_.policy().cc_profiles.end()) requester_->stream().apply(found->second);
}

QpStatus QueuePair::status() const {
  QpStatus status{.number = number_, .state = state(), .peer = attributes_.peer().address};
  const auto [ev_id, cc_id] = attributes_.mrc.profile;
  if (ev_id != 0 || (peer_ && peer_->plan())) status.ev_profile = ev_id;
  if (cc_id != 0 || (requester_ && cc_profile_)) status.cc_profile = cc_id;
  each_stream([&](const StreamSender& stream) { stream.describe(status); });
  if (responder_) status.bytes_received = responder_->bytes_received();
  if (requester_) status.bytes_received += requester_->bytes_received();
  if (datagram_receiver_) status.bytes_received = datagram_receiver_->bytes_received();
  if (datagram_sender_) {
    status.packets_sent = datagram_sender_->packets_sent();
    status.bytes_sent = datagram_sender_->bytes_sent();
  }
  return status;
}

// Of two streams, the one that has sent more knows more.
const path::EvSet* QueuePair::ev_set() const {
  const StreamSender* busiest = nullptr;
  each_stream([&](const StreamSender& stream) {
    if (busiest == nullptr || stream.packets().end() > busiest->packets().end()) busiest = &stream;
  });
  return busiest != nullptr ? &busiest->ev_set() : nullptr;
}

void QueuePair::check_peer(const QpAttributes& attributes) const {
  const Settings& settings = shared_.settings;
  const Peer::Identity peer = identity_of_peer(attributes);
  check_route(settings, peer);
  if (attributes.path_mtu() > settings.largest_path_mtu) {
    throw Error(EINVAL, "path MTU {} needs a port MTU of {}; raise the ports' mtu, or use {}",
                attributes.path_mtu(),
                wire::FrameTemplate::packet_size(settings.routing.encapsulation(),
                                                 settings.address.is_v4(), attributes.path_mtu()),
                settings.largest_path_mtu);
  }
  if (peer.outer_headers && peer.outer_headers->encapsulation > settings.routing.encapsulation()) {
    const size_t needed = wire::FrameTemplate::packet_size(
        peer.outer_headers->encapsulation, settings.address.is_v4(), attributes.path_mtu());
    if (needed > settings.port_mtu) {
      throw Error(EINVAL,
                  "with this EV profile's headers, path MTU {} needs a port MTU of {}; use a "
                  "smaller path MTU",
                  attributes.path_mtu(), needed);
    }
  }
}

void QueuePair::start_receiving(const QpAttributes& attributes) {
  if (setup_.type == IBV_QPT_UD) {
    datagram_receiver_ = std::make_unique<DatagramReceiver>(shared_, receives_);
    return;
  }
  check_peer(attributes);
  auto node = std::make_unique<Directory::Hold>(shared_.directory, shared_.settings,
                                                attributes.peer().address);
  auto peer =
      std::make_unique<Peer>(shared_, node->node(), identity_of_peer(attributes),
                             shared_.policy().ev_profile(attributes.mrc.profile.ev_profile_id));
  responder_ = std::make_unique<Responder>(
      shared_, *peer, receives_,
      Responder::Parameters{
          .stream = {.qpn = number_,
                     .path_mtu = attributes.path_mtu(),
                     .first_psn = wire::Psn(attributes.verbs.rq_psn),
                     .psn_window = attributes.mrc.mpr.mpr_dest * wire::kPacketsPerMpr,
                     .ordering = setup_.ordering,
                     .dynamic_mpr = (attributes.mrc.cap & MRC_QP_CAP_DYNAMIC_MPR) != 0,
                     .flow_control = (attributes.mrc.cap & MRC_EXT_QP_CAP_NO_FLOW_CONTROL) == 0},
          .domain = setup_.domain,
          .max_immediates = attributes.mrc.wimm.max_wimm_dest,
          .cc_profile = attributes.mrc.profile.cc_profile_id});
  node_ = std::move(node);
  peer_ = std::move(peer);
}

void QueuePair::start_sending(const QpAttributes& attributes) {
  if (setup_.type == IBV_QPT_UD) {
    datagram_sender_ = std::make_unique<DatagramSender>(shared_, sends_, setup_.domain, number_,
                                                        wire::Psn(attributes.verbs.sq_psn));
    return;
  }
  requester_ = std::make_unique<Requester>(
      shared_, *peer_, sends_,
      StreamSender::Parameters{.qpn = number_,
                               .domain = setup_.domain,
                               .path_mtu = attributes.path_mtu(),
                               .first_psn = wire::Psn(attributes.verbs.sq_psn),
                               .psn_window = attributes.mrc.mpr.mpr * wire::kPacketsPerMpr,
                               .max_immediates = attributes.mrc.wimm.max_wimm,
                               .retry = attributes.retry_policy(),
                               .dynamic_mpr = (attributes.mrc.cap & MRC_QP_CAP_DYNAMIC_MPR) != 0,
                               .expected_from_peer = &responder_->expected()});
  const uint64_t id = attributes.mrc.profile.cc_profile_id;
  cc_profile_ = shared_.policy().cc_profiles.contains(id) ? std::optional(id) : std::nullopt;
  if (cc_profile_) requester_->stream().apply(shared_.policy().cc_profiles.at(id));
}

void QueuePair::disconnect() {
  datagram_sender_.reset();
  datagram_receiver_.reset();
  requester_.reset();
  responder_.reset();
  peer_.reset();
  node_.reset();
  sends_.reset();
  receives_.reset();
}

void QueuePair::enter_error() {
  attributes_.verbs.qp_state = attributes_.verbs.cur_qp_state = IBV_QPS_ERR;
  datagram_sender_.reset();
  datagram_receiver_.reset();
  requester_.reset();
  if (responder_ && responder_->failure() == nullptr) responder_.reset();
  sends_.flush();
  receives_.flush();
}

void QueuePair::check_for_failure() {
  if (requester_ && requester_->stream().failure()) [[unlikely]]
    return fail(*requester_->stream().failure());
  if (responder_ && responder_->failure() != nullptr && state() != IBV_QPS_ERR) [[unlikely]]
    fail(Failure{responder_->failure()->event, responder_->failure()->cause});
}

[[gnu::noinline]] void QueuePair::fail(SendFailure failure) {
  if (!sends_.empty()) sends_.complete_oldest(failure.status);
  const bool cq_overran = failure.status == IBV_WC_WR_FLUSH_ERR;
  fail(Failure{cq_overran ? std::optional(IBV_EVENT_QP_FATAL) : std::nullopt, failure.cause});
}

[[gnu::noinline]] void QueuePair::fail(const Failure& failure) {
  ++shared_.counters.qp_errors;
  enter_error();
  setup_.on_failure(failure);
  if (setup_.shared_receives != nullptr) setup_.on_last_receive();
}

}  // namespace mrc::transport
