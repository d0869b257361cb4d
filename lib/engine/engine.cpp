#include "engine/engine.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace mrc::engine {
namespace {

using transport::Drop;
using transport::Outbox;
using transport::Settings;

// The engine tries again after this long when a ring was full or no plane accepted data.
constexpr Duration kRetryWhenStalled = 20us;
// A QP that has no path tries again after as long as it has already waited, up to this time.
constexpr Duration kLongestRetryWithoutPath = 100ms;
constexpr unsigned kMostBurstsWithoutTimers = 16;
constexpr unsigned kMostControlBursts = 4;

constexpr size_t kMostReceived = Engine::kReceiveBurst * (path::kMaxPlanes + 1);

}  // namespace

ScheduledQp::Registration::Registration(Engine& owner, ScheduledQp& qp) : engine(owner) {
  engine.timers_.reserve(engine.qps_.size() + 1);
  number = engine.qps_.insert(&qp, [&](uint32_t qpn) {
    return owner.shared_.settings.owns_qp(qpn) && owner.exchange_.owner_of(qpn) == owner.index_;
  });
}

ScheduledQp::Registration::~Registration() { engine.qps_.erase(number); }

ScheduledQp::ScheduledQp(Engine& engine, transport::QueuePair::Setup setup)
    : registration_(engine, *this),
      protocol_(engine.shared_, registration_.number, std::move(setup)) {}

ScheduledQp::~ScheduledQp() { registration_.engine.timers_.cancel(*this); }

void ScheduledQp::modify(const transport::QpChange& change) {
  Engine& engine = registration_.engine;
  if (protocol_.state() == IBV_QPS_INIT) {
    // The change itself decides whether the QP is looped.
    engine.loopback_scheduler_.reserve();
    engine.scheduler_of(protocol_).reserve();
  }
  protocol_.modify(change);
  if (protocol_.state() != IBV_QPS_RTR && protocol_.state() != IBV_QPS_RTS) {
    turns_.leave();
    blocked_since_ = kNever;
  } else if (!turns_.has_joined()) {
    turns_.join(engine.scheduler_of(protocol_));
  }
  engine.touch(*this);
  // A QP that is reset gives back the receives that it had claimed.
  if (transport::PostedReceives* shared = protocol_.setup().shared_receives)
    engine.on_receives_posted(*shared, engine.last_pass_);
}

[[gnu::flatten]] int ScheduledQp::post_list(const ibv_send_wr*& next, Instant now) {
  registration_.engine.touch(*this);
  return protocol_.post_list(next, now);
}

int ScheduledQp::post_all(std::span<const ibv_send_wr> requests, Instant now) {
  registration_.engine.touch(*this);
  return protocol_.post_all(requests, now);
}

int ScheduledQp::post_receive(const ibv_recv_wr& request, Instant now) {
  if (protocol_.waiting_for_receive()) registration_.engine.touch(*this);
  return protocol_.post_receive(request, now);
}

Engine::Engine(transport::EngineShared& shared, wire::FramePool& pool, std::vector<Port*> ports,
               Exchange& exchange, unsigned index)
    : shared_(shared),
      pool_(pool),
      ports_(std::move(ports)),
      exchange_(exchange),
      index_(index),
      is_only_engine_(exchange.engines() == 1),
      qps_(shared.random.next()),
      scheduler_(shared.settings),
      loopback_scheduler_(shared.settings),
      datagram_scheduler_(shared.settings),
      private_frame_(pool.receives_in_place() ? wire::kFrameCapacity : 0) {
  shared_.outbox.set_link(Outbox::kLoopback, true);
  if (index == 0) agent_.emplace(shared);
}

Scheduler& Engine::scheduler_of(const transport::QueuePair& qp) {
  if (qp.setup().type == IBV_QPT_UD) return datagram_scheduler_;
  return qp.is_looped() ? loopback_scheduler_ : scheduler_;
}

void Engine::on_receives_posted(transport::PostedReceives& shared, Instant now) {
  while (shared.undrawn() > 0 && !shared.starved().empty()) {
    ScheduledQp& qp = *qps_.find(shared.starved().pop().qpn());
    touch(qp);
    qp.protocol_.on_receive_posted(now);
  }
}

void Engine::set_policy(transport::Policy policy) {
  shared_.set_policy(std::move(policy));
  qps_.each(0, SIZE_MAX, [this](ScheduledQp& qp) {
    qp.protocol_.apply_policy();
    touch(qp);
  });
}

inline path::PlaneSet Engine::links() const {
  unsigned up = 0;
  for (size_t plane = ports_.size(); plane-- > 0;)
    up = 2 * up + (ports_[plane]->link().load(std::memory_order_relaxed) ? 1 : 0);
  return (path::PlaneSet::of_mask(up) | path::PlaneSet::only(Outbox::kLoopback)) -
         shared_.policy().disabled_ports;
}

[[gnu::noinline]] void Engine::apply_link_changes() {
  const path::PlaneSet up = links();
  for (path::Plane plane = 0; up != shared_.outbox.linked(); ++plane) {
    if (up.contains(plane) == shared_.outbox.link_up(plane)) continue;
    shared_.outbox.set_link(plane, up.contains(plane));
    if (agent_) agent_->on_link(plane, up.contains(plane));
    while (up.contains(plane) && !blocked_.empty()) touch(blocked_.pop());
  }
}

bool Engine::poll(Instant now) {
  const bool received = receive_and_run_timers(now);
  return send_now(now) || received;
}

bool Engine::receive_and_run_timers(Instant now) {
  if (links() != shared_.outbox.linked()) apply_link_changes();
  shared_.clear_receive_backlog();
  // A burst of packets to many QPs draws twice as many acknowledgements, so a backlog of those is
  // read before more is sent.
  const uint64_t packets = data_packets();
  size_t deepest = 0;
  unsigned bursts = 0;
  do {
    ++bursts;
    deepest = is_only_engine_ ? 0 : receive_lent(now);
    if (is_only_engine_ || make_room_to_lend()) deepest = std::max(deepest, receive(now));
  } while (deepest >= kReceiveBurst && data_packets() == packets && bursts < kMostControlBursts);
  // Timers wait while frames are backed up, because the acknowledgement that a timer is waiting for
  // may be among those frames. The wait is bounded, so that a flood cannot stop the timers.
  if (deepest < kReceiveBurst || (bursts_without_timers_ += bursts) >= kMostBurstsWithoutTimers) {
    bursts_without_timers_ = 0;
    if (timers_.earliest() <= now || (agent_ && agent_->deadline() <= now)) run_timers(now);
  }
  return deepest > 0 || bursts > 1;
}

bool Engine::send_posted(Instant now) {
  last_pass_ = now;
  touched_.each([](ScheduledQp& qp) { qp.turns_.update(); });
  const bool sent = serve_ready(now) && flush(now);
  const bool acknowledged = send_acks(now);
  settle_touched(now);
  return acknowledged || sent;
}

bool Engine::send_now(Instant now) {
  last_pass_ = now;
  return (!touched_.empty() || any_ready() || !shared_.outbox.occupied().empty()) && send_all(now);
}

[[gnu::noinline]] bool Engine::send_all(Instant now) {
  // Acknowledgements leave first, so that the peer's window does not wait while payloads are
  // copied.
  bool sent = send_acks(now);
  touched_.each([](ScheduledQp& qp) { qp.turns_.update(); });
  if (serve_ready(now)) sent |= flush(now);
  settle_touched(now);
  return sent;
}

// Thousands of QPs may owe an acknowledgement at once, which is more than the outbox holds.
bool Engine::send_acks(Instant now) {
  bool sent = false;
  size_t qps = 0;
  touched_.each([&](ScheduledQp& qp) {
    qp.protocol_.flush_acks();
    if (++qps % kSendBurst == 0) sent |= flush(now);
  });
  return (!shared_.outbox.occupied().empty() && flush(now)) || sent;
}

Instant Engine::deadline() const {
  if (!touched_.empty() || has_pending_sends() || links() != shared_.outbox.linked())
    return kLongAgo;
  for (unsigned from = 0; !is_only_engine_ && from < exchange_.engines(); ++from) {
    if (exchange_.ring(from, index_).unread() > 0) return kLongAgo;
  }
  Instant due = std::min(timers_.earliest(), agent_ ? agent_->deadline() : kNever);
  if (lending_blocked_) return std::min(due, last_pass_ + kRetryWhenStalled);
  if (!shared_.outbox.waiting(Outbox::kLoopback).empty()) return kLongAgo;

  for (const Port* port : ports_) due = std::min(due, port->deadline());
  const bool backlog = any_ready() || !shared_.outbox.occupied().empty();
  return backlog ? std::min(due, last_pass_ + kRetryWhenStalled) : due;
}

[[gnu::flatten]] size_t Engine::receive(Instant now) {
  std::array<wire::Frame, kMostReceived> frames;
  size_t count = 0;
  size_t longest = 0;
  path::Plane plane = 0;
  for (Port* const port : ports_) {
    const std::span room(frames.data() + count, kReceiveBurst);
    const std::span burst = room.first(port->receive(room, now));
    if (!burst.empty() && shared_.policy().disabled_ports.contains(plane)) [[unlikely]] {
      shared_.counters.drop(Drop::kLinkDown, burst.size());
      pool_.release(burst);
    } else if (!burst.empty()) {
      for (const wire::Frame& frame : burst) wire::prefetch_headers(frame.data);
      merger_.add(plane, burst);
      count += burst.size();
      if (burst.size() == kReceiveBurst) shared_.raise_receive_backlog(port->backlog());
      longest = std::max(longest, burst.size());
    }
    ++plane;
  }
  const size_t from_ports = count;
  count += local_port_ == nullptr ? receive_loopback(std::span(frames).subspan(count))
                                  : receive_local(std::span(frames).subspan(count), now);
  if (count == 0) return 0;

  merger_.merge([&](wire::Frame& frame, path::Plane arrival, bool follows, const uint8_t* next) {
    if (follows && run_.take(frame, arrival, next)) return;
    run_.end();
    next_frame_ = next;
    if (is_only_engine_ || !lend(frame, arrival)) return take_in(frame, arrival, now);
    frame.data = nullptr;
  });
  run_.end();
  for (size_t i = from_ports; i < count; ++i) {
    if (is_only_engine_ || !lend(frames[i], 0)) {
      dispatch(frames[i], 0, now);
    } else {
      frames[i].data = nullptr;
    }
  }

  wire::Frame* kept = frames.data() + count;
  if (!is_only_engine_) {
    publish_lent();
    kept = std::remove_if(frames.data(), kept,
                          [](const wire::Frame& frame) { return frame.data == nullptr; });
  }
  pool_.release({frames.data(), kept});
  return std::max(longest, count - from_ports);
}

size_t Engine::receive_loopback(std::span<wire::Frame> frames) {
  const std::span<wire::Frame> waiting = shared_.outbox.waiting(Outbox::kLoopback);
  if (waiting.empty()) return 0;
  const size_t count = std::min(waiting.size(), frames.size());
  std::copy_n(waiting.begin(), count, frames.begin());
  shared_.outbox.taken(Outbox::kLoopback, count);
  return count;
}

[[gnu::noinline]] size_t Engine::receive_local(std::span<wire::Frame> frames, Instant now) {
  send_local(now);
  const size_t count = local_port_->receive(frames.first(kReceiveBurst), now);
  return count + receive_loopback(frames.subspan(count));
}

// The queue is for all processes of the host, so a frame that one of them has no room for is
// dropped. It would otherwise hold up the frames to the others.
[[gnu::noinline]] bool Engine::send_local(Instant now) {
  const std::span<wire::Frame> waiting = shared_.outbox.waiting(Outbox::kLoopback);
  size_t own = 0;
  for (wire::Frame frame : waiting) {
    wire::Packet packet;
    if (wire::parse(frame.bytes(), shared_.settings.dialect, packet) != wire::ParseResult::kOk ||
        shared_.settings.owns_qp(packet.bth->destination_qp.get())) {
      waiting[own++] = frame;
    } else if (local_port_->transmit({&frame, 1}, now) == 0) {
      shared_.counters.drop(Drop::kNoTransmitRoom);
      pool_.release({&frame, 1});
    }
  }
  if (own == waiting.size()) return false;
  local_port_->flush();
  std::shift_right(waiting.begin(), waiting.end(),
                   std::ssize(waiting) - static_cast<ptrdiff_t>(own));
  shared_.outbox.taken(Outbox::kLoopback, waiting.size() - own);
  return true;
}

size_t Engine::receive_lent(Instant now) {
  size_t longest = 0;
  for (unsigned from = 0; from < exchange_.engines(); ++from) {
    shared_.raise_receive_backlog(static_cast<uint8_t>(
        std::min<size_t>(exchange_.ring(from, index_).unread() * 4 / HandOverRing::kCapacity, 3)));
    const auto read = [&](const HandOverRing::Entry& lent) {
      dispatch(lent.frame, lent.plane, now);
    };
    longest =
        std::max(longest, exchange_.ring(from, index_).take(kReceiveBurst * ports_.size(), read));
  }
  return longest;
}

// Reclaims the frames that other engines have read. Returns false if any hand-over ring lacks room
// for a full burst. This engine then stops receiving, and frames wait in the ports' rings.
bool Engine::make_room_to_lend() {
  bool blocked = false;
  for (unsigned to = 0; to < exchange_.engines(); ++to) {
    HandOverRing& ring = exchange_.ring(index_, to);
    ring.reclaim(pool_);
    blocked |= ring.room() < kMostReceived;
  }
  if (blocked && !lending_blocked_) ++shared_.counters.hand_over_full;
  lending_blocked_ = blocked;
  return !blocked;
}

// Lends the frame to the engine that owns its QP, or to the first engine if the frame is not MRC.
// Returns false if the owner is this engine. Only the frame's headers are read.
[[gnu::noinline]] bool Engine::lend(const wire::Frame& frame, path::Plane plane) {
  wire::Packet packet;
  const bool is_mrc =
      wire::parse(frame.bytes(), shared_.settings.dialect, packet) == wire::ParseResult::kOk;
  const unsigned owner = is_mrc ? exchange_.owner_of(packet.bth->destination_qp.get()) : 0;
  if (owner == index_) return false;
  exchange_.ring(index_, owner).push({frame, plane});
  ++shared_.counters.frames_handed_over;
  return true;
}

[[gnu::noinline]] void Engine::publish_lent() {
  for (unsigned to = 0; to < exchange_.engines(); ++to) {
    if (exchange_.ring(index_, to).publish()) exchange_.doorbell(to).ring();
  }
}

std::optional<Drop> Engine::reason_to_drop(const wire::Packet& packet, path::Plane plane) const {
  const Settings& settings = shared_.settings;
  if (packet.in_transit()) return Drop::kInTransit;
  if (packet.destination() != settings.address ||
      (packet.vlan != nullptr ? packet.vlan->id() : 0) != settings.links[plane].vlan) {
    return Drop::kWrongDestination;
  }
  return std::nullopt;
}

[[gnu::noinline, gnu::flatten]] void Engine::take_in(const wire::Frame& frame, path::Plane plane,
                                                     Instant now) {
  wire::HeaderPredictor& predictor = predictors_[plane];
  const wire::Packet* packet = predictor.match(frame);
  if (packet == nullptr) return parse_and_dispatch(frame, plane, now);
  ScheduledQp* qp = deliver(*packet, plane, now);
  if (qp != nullptr && wire::has_reth(packet->bth->opcode))
    run_.offer(predictor, frame, plane, qp->protocol_);
}

[[gnu::noinline]] void Engine::dispatch(const wire::Frame& frame, path::Plane plane, Instant now) {
  take_in(frame, plane, now);
  run_.end();
}

[[gnu::noinline]] void Engine::parse_and_dispatch(const wire::Frame& frame, path::Plane plane,
                                                  Instant now) {
  std::span<const uint8_t> bytes = frame.bytes();
  if (!private_frame_.empty()) {
    std::memcpy(private_frame_.data(), bytes.data(), bytes.size());
    bytes = {private_frame_.data(), bytes.size()};
  }
  wire::Packet packet;
  switch (wire::parse(bytes, shared_.settings.dialect, packet)) {
    case wire::ParseResult::kOk: break;
    case wire::ParseResult::kTruncated: return shared_.counters.drop(Drop::kTruncated);
    case wire::ParseResult::kMalformed: return shared_.counters.drop(Drop::kMalformed);
    case wire::ParseResult::kNotMrc:
      // Only a frame that changed after it was lent reaches another engine than the first.
      return agent_ ? agent_->on_other_frame(bytes, plane, now)
                    : shared_.counters.drop(Drop::kNotMrc);
  }
  if (const auto drop = reason_to_drop(packet, plane)) return shared_.counters.drop(*drop);
  if (deliver(packet, plane, now) != nullptr && packet.trim == wire::Trim::kNone)
    predictors_[plane].learn(packet, shared_.settings.dialect);
}

inline ScheduledQp* Engine::deliver(const wire::Packet& packet, path::Plane plane, Instant now) {
  if (packet.trim == wire::Trim::kNone &&
      !packet.icrc_ok({next_frame_, shared_.next_placement_hint()})) [[unlikely]] {
    shared_.counters.drop(Drop::kBadIcrc);
    return nullptr;
  }
  const uint32_t qpn = packet.bth->destination_qp.get();
  if (packet.bth->version() != 0) [[unlikely]] {
    shared_.counters.drop(Drop::kBadVersion);
  } else if (!wire::is_mrc(packet.bth->opcode)) [[unlikely]] {
    shared_.counters.drop(Drop::kNotMrc);
  } else if (ScheduledQp* qp = qps_.find(qpn)) [[likely]] {
    touch(*qp);
    qp->protocol_.receive(packet, plane, now);
    return qp;
  } else if (qpn == wire::kEndpointQpn && agent_) {
    agent_->on_endpoint_packet(packet, plane, now);
  } else {
    shared_.counters.drop(Drop::kUnknownQp);
  }
  return nullptr;
}

void Engine::touch(ScheduledQp& qp) {
  if (qp.touched_) return;
  qp.touched_ = true;
  touched_.push(qp, qp.link_);
}

// Another engine may resolve a next hop, so no event tells when a path appears. A QP without a path
// therefore tries again by its timer.
void Engine::settle_touched(Instant now) {
  while (!touched_.empty()) {
    ScheduledQp& qp = touched_.pop();
    qp.touched_ = false;
    timers_.arm_by(qp, qp.protocol_.deadline());
    if (std::exchange(qp.found_no_path_, false)) [[unlikely]] {
      qp.blocked_since_ = std::min(qp.blocked_since_, now);
      const Duration waited = now - qp.blocked_since_;
      timers_.arm_by(qp, now + std::clamp(waited, kRetryWhenStalled, kLongestRetryWithoutPath));
      blocked_.push(qp, qp.link_);
    } else {
      qp.turns_.update();
    }
  }
}

[[gnu::noinline]] void Engine::run_timers(Instant now) {
  if (agent_ && agent_->deadline() <= now) agent_->on_timer(now);
  // The number of timers in one pass is limited, so that the outbox has room for their probes.
  for (size_t fired = 0; fired < kSendBurst && timers_.earliest() <= now; ++fired) {
    ScheduledQp& qp = timers_.pop();
    qp.turns_.on_timer(now);
    qp.protocol_.on_timer(now);
    touch(qp);
  }
}

bool Engine::serve_ready(Instant now) {
  size_t sent = 0;
  if (scheduler_.any_ready())
    sent += serve(scheduler_, path::PlaneSet::first(path::kMaxPlanes), now);
  if (loopback_scheduler_.any_ready())
    sent += serve(loopback_scheduler_, path::PlaneSet::only(Outbox::kLoopback), now);
  if (datagram_scheduler_.any_ready())
    sent += serve(datagram_scheduler_, path::PlaneSet::first(Outbox::kLoopback + 1), now);
  stalled_ = sent == 0;
  return sent > 0;
}

// While the outbox is closed to data, the QPs keep their places, so that no QP loses its turn. An
// empty turn counts as one packet, so that a pass is short however many QPs cannot send.
size_t Engine::serve(Scheduler& scheduler, path::PlaneSet queues, Instant now) {
  size_t sent = 0;
  for (size_t empty_turns = 0; scheduler.any_ready() && sent + empty_turns < kSendBurst &&
                               !(shared_.outbox.open() & queues).empty();) {
    const Scheduler::Turn turn = scheduler.give_turn(now);
    if (turn.packets > 0) {
      sent += turn.packets;
      turn.qp.blocked_since_ = kNever;
    } else {
      ++empty_turns;
      turn.qp.found_no_path_ = lacks_path(turn.qp.protocol_, queues);
    }
    // settle_touched() sets the QP's timer and queues its next turn, after the frames have left.
    touch(turn.qp);
  }
  return sent;
}

// A QP that may be waiting only for a full port has a path, and goes on taking turns.
bool Engine::lacks_path(const transport::QueuePair& qp, path::PlaneSet queues) const {
  const path::PlaneSet full = (shared_.outbox.linked() & queues) - shared_.outbox.open();
  return qp.wants_to_send() && (full.empty() || qp.lacks_links());
}

bool Engine::flush(Instant now) {
  Outbox& outbox = shared_.outbox;
  path::PlaneSet used;
  // The ports take turns to go first. A port that was always served last would look like a slow
  // plane wherever a burst takes long to send.
  path::PlaneSet left = outbox.occupied() - path::PlaneSet::only(Outbox::kLoopback);
  const bool sent_local = left != outbox.occupied() && local_port_ != nullptr && send_local(now);
  if (left.empty()) return sent_local;
  const path::Plane before_first = first_flushed_;
  if (!std::has_single_bit(left.mask())) first_flushed_ = left.after(before_first);
  for (path::Plane plane = before_first; !left.empty();) {
    plane = left.after(plane);
    left.erase(plane);
    const std::span<wire::Frame> waiting = outbox.waiting(plane);
    size_t taken = waiting.size();
    if (outbox.link_up(plane)) {
      taken = ports_[plane]->transmit(waiting, now);
      used.set(plane, taken > 0);
      shared_.counters.transmit_ring_full += taken < waiting.size() ? 1 : 0;
    } else {
      shared_.counters.drop(Drop::kLinkDown, taken);
      pool_.release(waiting);
    }
    outbox.taken(plane, taken);
  }
  for (const path::Plane plane : used) ports_[plane]->flush();
  return !used.empty() || sent_local;
}

}  // namespace mrc::engine
