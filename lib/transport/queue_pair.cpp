#include "transport/queue_pair.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/error.hpp"

namespace mrc::transport {
namespace {

bool is_response(wire::Opcode opcode) {
  return opcode == wire::Opcode::kAck || opcode == wire::Opcode::kSack ||
         opcode == wire::Opcode::kNack;
}

}  // namespace

QueuePair::QueuePair(EngineShared& shared, uint32_t number, Setup setup)
    : shared_(shared),
      number_(number),
      setup_(std::move(setup)),
      sends_(setup_.limits, setup_.signal_all, *setup_.send_completions, number),
      receives_(setup_.limits, *setup_.receive_completions, number) {}

void QueuePair::modify(const QpChange& change) {
  const QpAttributes next = attributes_.changed(change);
  const ibv_qp_state to = next.verbs.qp_state;
  if (to >= IBV_QPS_INIT && to <= IBV_QPS_RTS && state() != IBV_QPS_RTS) check_profiles(next);
  if (to != state()) {
    if (to == IBV_QPS_RTR) {
      check_peer(next);
      start_receiving(next);
    }
    if (to == IBV_QPS_RTS) start_sending(next);
    if (to == IBV_QPS_ERR) enter_error();
    if (to == IBV_QPS_RESET) disconnect();
  }
  attributes_ = next;
  if (responder_) responder_->permit(attributes_.permissions());
  if (requester_) requester_->limit_receive_wait(attributes_.receive_wait(setup_.ordering));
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
  if (!peer_) return;
  // The peer's headers are prebuilt, so a new version of the EV profile is adopted only if it has
  // the same outer headers.
  auto plan = peer_->plan();
  if (const auto next = shared_.policy().ev_profile(attributes_.mrc.profile.ev_profile_id);
      plan && next && next->front().outer_headers() == plan->front().outer_headers()) {
    plan = next;
  }
  if (requester_) requester_->apply(plan ? peer_->profile_in(*plan) : peer_->profile());
  peer_->apply(plan);
  if (!requester_ || !cc_profile_) return;
  const auto found = shared_.policy().cc_profiles.find(*cc_profile_);
  if (found != shared_.policy().cc_profiles.end()) requester_->apply(found->second);
}

QpStatus QueuePair::status() const {
  QpStatus status{.number = number_, .state = state(), .peer = attributes_.peer().address};
  const auto [ev_id, cc_id] = attributes_.mrc.profile;
  if (ev_id != 0 || (peer_ && peer_->plan())) status.ev_profile = ev_id;
  if (cc_id != 0 || (requester_ && cc_profile_)) status.cc_profile = cc_id;
  if (requester_) requester_->describe(status);
  if (responder_) status.bytes_received = responder_->bytes_received();
  return status;
}

void QueuePair::check_peer(const QpAttributes& attributes) const {
  const Settings& settings = shared_.settings;
  const Peer::Identity peer = identity_of_peer(attributes);
  settings.check_peer_address(peer.address);
  if (const auto& clos = settings.routing.clos;
      clos && path::reach_between(path::Location::of(settings.address),
                                  path::Location::of(peer.address)) > clos->widest()) {
    throw Error(EINVAL,
                "the fabric has no path from {} to {}; in a rail-only fabric, connect NICs of the "
                "same rail",
                settings.address.to_string(), peer.address.to_string());
  }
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
  if (peer.dscp != 0 && (peer.dscp == settings.dialect.dscp_trimmed ||
                         peer.dscp == settings.dialect.dscp_trimmed_last_hop)) {
    throw Error(EINVAL,
                "traffic_class has DSCP {}, which marks trimmed packets; choose another DSCP",
                peer.dscp);
  }
}

void QueuePair::start_receiving(const QpAttributes& attributes) {
  auto node = std::make_unique<Directory::Hold>(shared_.directory, shared_.settings,
                                                attributes.peer().address);
  auto peer =
      std::make_unique<Peer>(shared_, node->node(), identity_of_peer(attributes),
                             shared_.policy().ev_profile(attributes.mrc.profile.ev_profile_id));
  responder_ = std::make_unique<Responder>(
      shared_, *peer, receives_,
      Responder::Parameters{
          .qpn = number_,
          .domain = setup_.domain,
          .path_mtu = attributes.path_mtu(),
          .first_psn = wire::Psn(attributes.verbs.rq_psn),
          .psn_window = attributes.mrc.mpr.mpr_dest * wire::kPacketsPerMpr,
          .max_immediates = attributes.mrc.wimm.max_wimm_dest,
          .ordering = setup_.ordering,
          .dynamic_mpr = (attributes.mrc.cap & MRC_QP_CAP_DYNAMIC_MPR) != 0,
          .flow_control = (attributes.mrc.cap & MRC_EXT_QP_CAP_NO_FLOW_CONTROL) == 0});
  node_ = std::move(node);
  peer_ = std::move(peer);
}

void QueuePair::start_sending(const QpAttributes& attributes) {
  requester_ = std::make_unique<Requester>(
      shared_, *peer_, sends_,
      Requester::Parameters{.qpn = number_,
                            .domain = setup_.domain,
                            .path_mtu = attributes.path_mtu(),
                            .first_psn = wire::Psn(attributes.verbs.sq_psn),
                            .psn_window = attributes.mrc.mpr.mpr * wire::kPacketsPerMpr,
                            .max_immediates = attributes.mrc.wimm.max_wimm,
                            .retry = attributes.retry_policy(),
                            .dynamic_mpr = (attributes.mrc.cap & MRC_QP_CAP_DYNAMIC_MPR) != 0});
  const uint64_t id = attributes.mrc.profile.cc_profile_id;
  cc_profile_ = shared_.policy().cc_profiles.contains(id) ? std::optional(id) : std::nullopt;
  if (cc_profile_) requester_->apply(shared_.policy().cc_profiles.at(id));
}

void QueuePair::disconnect() {
  requester_.reset();
  responder_.reset();
  peer_.reset();
  node_.reset();
  sends_.reset();
  receives_.reset();
}

void QueuePair::enter_error() {
  attributes_.verbs.qp_state = attributes_.verbs.cur_qp_state = IBV_QPS_ERR;
  requester_.reset();
  if (responder_ && responder_->failure() == nullptr) responder_.reset();
  sends_.flush();
  receives_.flush();
}

void QueuePair::check_for_failure() {
  if ((requester_ && requester_->failure()) ||
      (responder_ && responder_->failure() != nullptr && state() != IBV_QPS_ERR)) [[unlikely]] {
    fail();
  }
}

[[gnu::noinline]] void QueuePair::fail() {
  Failure failure{};
  if (requester_ && requester_->failure()) {
    const auto [status, cause] = *requester_->failure();
    failure.cause = cause;
    if (status == IBV_WC_WR_FLUSH_ERR) failure.event = IBV_EVENT_QP_FATAL;
    if (!sends_.empty()) sends_.complete_oldest(status);
  } else {
    failure = {responder_->failure()->event, responder_->failure()->cause};
  }
  ++shared_.counters.qp_errors;
  enter_error();
  setup_.on_failure(failure);
}

SendQueue::Checked QueuePair::check(const ibv_send_wr& request) const {
  const SendQueue::Checked checked = sends_.check(request);
  const bool is_barred = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM && requester_ &&
                         attributes_.mrc.wimm.max_wimm == 0;
  return is_barred ? SendQueue::Checked{EINVAL} : checked;
}

[[gnu::noinline]] int QueuePair::post_list_without_requester(const ibv_send_wr*& next) {
  for (; next != nullptr; next = next->next) {
    if (const int error = post_all({next, 1}, kLongAgo); error != 0) return error;
  }
  return 0;
}

[[gnu::flatten]] int QueuePair::post_list(const ibv_send_wr*& next, Instant now) {
  Requester* const requester = requester_.get();
  if (requester == nullptr) return post_list_without_requester(next);
  for (const ibv_send_wr* request = next; request != nullptr; next = request = request->next) {
    const auto [error, length] = check(*request);
    if (error != 0) return error;
    if (sends_.room() == 0) return ENOMEM;
    const PacketNumber packets = SendQueue::packets_for(length, attributes_.path_mtu());
    requester->prepare_for(packets);
    sends_.post(*request, length, packets);
    requester->on_posted(now);
  }
  return 0;
}

[[gnu::flatten]] int QueuePair::post_all(std::span<const ibv_send_wr> requests, Instant now) {
  if (!requester_ && state() != IBV_QPS_ERR) return EINVAL;
  const uint32_t path_mtu = attributes_.path_mtu();
  PacketNumber packets = 0;
  for (const ibv_send_wr& request : requests) {
    const auto [error, length] = check(request);
    if (error != 0) return error;
    packets += SendQueue::packets_for(length, path_mtu);
  }
  if (requests.size() > sends_.room()) return ENOMEM;

  if (requester_) requester_->prepare_for(packets);
  for (const ibv_send_wr& request : requests) {
    const uint32_t length = sends_.check(request).length;
    sends_.post(request, length, SendQueue::packets_for(length, path_mtu));
  }
  if (!requester_) {
    sends_.flush();
  } else if (!requests.empty()) {
    requester_->on_posted(now);
  }
  return 0;
}

int QueuePair::post_receive(const ibv_recv_wr& request, Instant now) {
  if (state() == IBV_QPS_RESET) return EINVAL;
  const int result = receives_.post(request);
  if (state() == IBV_QPS_ERR) {
    receives_.flush();
  } else if (waiting_for_receive()) {
    responder_->resume(now);
    check_for_failure();
  }
  return result;
}

std::optional<Drop> QueuePair::reason_to_drop(const wire::Packet& packet) const {
  if (!responder_) return Drop::kWrongState;
  if (!packet.is_from(peer_->address())) return Drop::kWrongSource;
  // SACKs, NACKs and probes carry a provisioned value in the BTH's P_Key field, and not the
  // partition key, so their field is not checked.
  const bool has_p_key =
      packet.bth->opcode < wire::Opcode::kSack || packet.bth->opcode > wire::Opcode::kProbe;
  if (has_p_key && !wire::p_keys_match(shared_.settings.p_key, packet.bth->p_key.get()))
    return Drop::kBadPKey;
  if (is_response(packet.bth->opcode) && !requester_) return Drop::kWrongState;
  return std::nullopt;
}

void QueuePair::receive(const wire::Packet& packet, path::Plane plane, Instant now) {
  if (const auto drop = reason_to_drop(packet)) return shared_.counters.drop(*drop);
  if (state() == IBV_QPS_ERR) {
    shared_.counters.drop(Drop::kWrongState);
    return responder_->repeat_failure(plane);
  }
  peer_->heard_from(plane, packet.ethernet->source);
  if (packet.trim != wire::Trim::kNone) {
    shared_.counters.drop(Drop::kTrimmed);
    if (wire::is_write(packet.bth->opcode)) responder_->on_trimmed(packet, plane);
    return;
  }
  dispatch(packet, plane, now);
  check_for_failure();
}

Responder* QueuePair::begin_run(const wire::Packet& packet, Responder::Run& run) const {
  const bool can_follow =
      !reason_to_drop(packet) && state() != IBV_QPS_ERR && responder_->begin_run(packet, run);
  return can_follow ? responder_.get() : nullptr;
}

void QueuePair::end_run(const Responder::Run& run, const wire::Packet& last, path::Plane plane) {
  peer_->heard_from(plane, last.ethernet->source);
  responder_->end_run(run, last, plane);
}

void QueuePair::dispatch(const wire::Packet& packet, path::Plane plane, Instant now) {
  switch (packet.bth->opcode) {
    case wire::Opcode::kAck: return requester_->on_ack(packet, now);
    case wire::Opcode::kSack: return requester_->on_sack(packet, now);
    case wire::Opcode::kNack: return requester_->on_nack(packet, now);
    case wire::Opcode::kProbe: return responder_->on_probe(packet, plane, now);
    default: return responder_->on_request(packet, plane, now);
  }
}

size_t QueuePair::transmit(size_t budget, bool has_next_turn, Instant now) {
  if (!requester_) return 0;
  const size_t sent = requester_->transmit(budget, has_next_turn, now);
  check_for_failure();
  return sent;
}

Instant QueuePair::deadline() const { return requester_ ? requester_->deadline() : kNever; }

void QueuePair::on_timer(Instant now) {
  if (now < deadline()) return;
  requester_->on_timer(now);
  check_for_failure();
}

}  // namespace mrc::transport
