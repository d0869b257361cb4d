#include "transport/responder/responder.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "queues/placement.hpp"

namespace mrc::transport {
namespace {

using Failure = Responder::Failure;
using wire::Syndrome;

constexpr Failure kBadOpcode{Syndrome::kInvalidRequest, IBV_EVENT_QP_REQ_ERR,
                             "the peer sent an opcode that MRC does not have"};
constexpr Failure kBadLength{
    Syndrome::kInvalidRequest, IBV_EVENT_QP_REQ_ERR,
    "a packet's payload had the wrong length; check that both QPs have the same path MTU"};
constexpr Failure kTooManyImmediates{
    Syndrome::kInvalidRequest, IBV_EVENT_QP_REQ_ERR,
    "the peer had more immediates outstanding than max_wimm_dest; lower the peer's max_wimm"};
constexpr Failure kNoAccess{Syndrome::kAccessError, IBV_EVENT_QP_ACCESS_ERR,
                            "the peer's write had a bad rkey, was out of its region's bounds or "
                            "lacked remote write access"};
constexpr Failure kNoReceive{
    Syndrome::kOperationalError, IBV_EVENT_QP_FATAL,
    "a write with immediate found no receive posted; post receives before the peer writes"};
constexpr Failure kCqOverrun{
    std::nullopt, IBV_EVENT_QP_FATAL,
    "the QP's receive CQ overran; poll the CQ more often or make it larger"};

Immediate immediate_of(const wire::Packet& packet) {
  return {std::bit_cast<uint32_t>(*packet.immediate), packet.reth->message_length.get(),
          packet.bth->solicited()};
}

}  // namespace

Responder::Responder(EngineShared& shared, Peer& peer, ReceiveQueue& receives,
                     const Parameters& parameters)
    : shared_(shared),
      peer_(peer),
      receives_(receives),
      parameters_(parameters),
      window_(parameters.first_psn, parameters.psn_window),
      acknowledger_(shared, peer, window_, parameters.qpn,
                    static_cast<uint8_t>(
                        parameters.dynamic_mpr ? parameters.psn_window / wire::kPacketsPerMpr : 0),
                    parameters.flow_control),
      deferred_(shared.deferred) {}

void Responder::on_request(const wire::Packet& packet, path::Plane plane, Instant now) {
  acknowledger_.set_time(now);
  Counters& counters = shared_.counters;
  const wire::Psn psn = packet.bth->psn();
  switch (window_.classify(psn)) {
    case ReceiveWindow::Arrival::kBeyond: return counters.drop(Drop::kBeyondWindow);
    case ReceiveWindow::Arrival::kDuplicate:
      counters.drop(Drop::kDuplicate);
      return acknowledger_.on_duplicate(packet, plane);
    case ReceiveWindow::Arrival::kNew: break;
  }
  if (refusal_ != nullptr && !refused_psn_.is_after(psn))
    return counters.drop(Drop::kRefusedRequest);

  Target target;
  if (const Failure* failure = check(packet, target)) {
    counters.drop(Drop::kRefusedRequest);
    acknowledger_.reply_on(plane);
    return refuse(psn, *failure);
  }
  if (!accept(packet, target)) return turn_away(packet, plane);
  if (failed_) return;

  ++counters.planes[plane].packets_received;
  counters.planes[plane].bytes_received += packet.payload.size();
  bytes_received_ += packet.payload.size();
  counters.packets_out_of_order += psn != window_.expected() ? 1 : 0;
  window_.record(psn, wire::ends_message(packet.bth->opcode));
  if (psn == window_.expected()) advance();
  acknowledger_.on_new(packet, plane);
}

bool Responder::length_is_right(const wire::Packet& packet) const {
  const wire::Opcode opcode = packet.bth->opcode;
  const uint32_t message = packet.reth->message_length.get();
  const uint32_t mtu = parameters_.path_mtu;
  const size_t payload = packet.payload.size();
  const bool first = wire::starts_message(opcode);
  if (message > wire::kMaxMessageSize) return false;
  if (!wire::ends_message(opcode)) return payload == mtu && message > (first ? mtu : 2 * mtu);
  if (first) return payload == message && message <= mtu;
  return message > mtu && payload == ((message - 1) & (mtu - 1)) + 1;
}

const Failure* Responder::check(const wire::Packet& packet, Target& target) const {
  const wire::Opcode opcode = packet.bth->opcode;
  if (!wire::is_write(opcode)) return &kBadOpcode;
  if (!length_is_right(packet)) return &kBadLength;
  if (packet.immediate != nullptr && immediates_stashed_ >= parameters_.max_immediates) {
    return &kTooManyImmediates;
  }
  if (!permissions_.remote_write) return &kNoAccess;
  // As in RC, the rkey of a write of zero bytes is not checked.
  if (packet.payload.empty()) return nullptr;

  // The first and the last packet each show where the whole message lies, so for these packets the
  // whole range is checked.
  const bool is_middle = opcode == wire::Opcode::kWriteMiddle;
  const uint64_t extent = is_middle ? packet.payload.size() : packet.reth->message_length.get();
  const uint64_t before = wire::ends_message(opcode) ? extent - packet.payload.size() : 0;
  const MemoryRegion* region = shared_.memory.find(packet.reth->key.get());
  if (region == nullptr) return &kNoAccess;
  uint8_t* start = region->locate(parameters_.domain, IBV_ACCESS_REMOTE_WRITE,
                                  packet.reth->address.get() - before, extent);
  if (start == nullptr) return &kNoAccess;
  target = {start + before, parameters_.ordering == Ordering::kMrc || region->relaxed()};
  return nullptr;
}

size_t Responder::tail_size(const wire::Packet& packet, const uint8_t* start) const {
  if (parameters_.ordering == Ordering::kMrc) return 0;
  size_t tail = kOrderedTail;
  if (!wire::ends_message(packet.bth->opcode)) {
    // If the message's last packet is shorter than the tail, the rest of the tail is in the second
    // to last packet. The headers do not identify that packet, so every packet holds back as much.
    const size_t in_last =
        ((packet.reth->message_length.get() - 1) & (parameters_.path_mtu - 1)) + 1;
    if (in_last >= kOrderedTail) return 0;
    tail -= in_last;
  }
  const size_t size = packet.payload.size();
  if (size <= tail) return size;
  return std::min(size, tail + reinterpret_cast<uintptr_t>(start + size - tail) % 8);
}

void Responder::write(wire::Psn psn, const Target& target, const uint8_t* source, size_t size) {
  if (target.relaxed) return shared_.placer()(target.start, source, size);
  deferred_.place_around_later(psn, target.start, source, size);
}

bool Responder::accept(const wire::Packet& packet, const Target& target) {
  const wire::Psn psn = packet.bth->psn();
  if (psn != window_.expected() || (packet.immediate != nullptr && receives_.empty()))
    return accept_and_defer(packet, target);
  if (!packet.payload.empty()) {
    write(psn, target, packet.payload.data(), packet.payload.size());
    shared_.set_next_placement_hint(target.start + packet.payload.size());
  }
  if (packet.immediate != nullptr) deliver(immediate_of(packet));
  return true;
}

bool Responder::accept_and_defer(const wire::Packet& packet, const Target& target) {
  const wire::Psn psn = packet.bth->psn();
  const bool early = psn != window_.expected();
  const size_t held = early ? tail_size(packet, target.start) : 0;
  const size_t bulk = packet.payload.size() - held;
  const bool guard_bulk = early && !target.relaxed && bulk > 0;
  const bool stash = packet.immediate != nullptr;

  DeferredWork* work = nullptr;
  if (held > 0 || guard_bulk || stash) {
    const bool lacks_receives = immediates_stashed_ > receives_.size();
    work = deferred_.insert(psn, !early           ? Deferral::kExpected
                                 : lacks_receives ? Deferral::kBehindImmediate
                                                  : Deferral::kEarly);
    if (work == nullptr) return false;
  }
  if (bulk > 0) {
    if (guard_bulk) {
      deferred_.place_and_protect(*work, target.start, packet.payload.data(), bulk);
    } else {
      write(psn, target, packet.payload.data(), bulk);
    }
    shared_.set_next_placement_hint(target.start + packet.payload.size());
  }
  if (held > 0) {
    work->held_size = static_cast<uint8_t>(held);
    work->held_key = packet.reth->key.get();
    work->held_address = packet.reth->address.get() + bulk;
    std::memcpy(work->held.data(), packet.payload.data() + bulk, held);
  }
  if (stash) {
    work->has_immediate = true;
    work->immediate = immediate_of(packet);
    ++immediates_stashed_;
  }
  return true;
}

// The SACK shows that the expected packet has arrived. From that the requester learns that this QP
// is waiting for a receive, and so does not count the NACK towards its retries.
[[gnu::noinline]] void Responder::turn_away(const wire::Packet& packet, path::Plane plane) {
  shared_.counters.drop(Drop::kNoResource);
  acknowledger_.send_nack(packet, plane, wire::NackReason::kNoResource);
  if (!waiting_for_receive()) return;
  acknowledger_.reply_on(plane);
  acknowledger_.on_resumed();
}

void Responder::advance() {
  while (window_.expected_has_arrived()) {
    if (refusal_ != nullptr && refused_psn_ == window_.expected()) break;
    DeferredWork* work = deferred_.front();
    if (work != nullptr && work->psn == window_.expected()) {
      if (!finish(*work)) return;
      deferred_.pop_front();
    }
    shared_.counters.messages_received += window_.advance() ? 1 : 0;
  }
  if (refusal_ != nullptr) refuse(refused_psn_, *refusal_);
}

bool Responder::finish(DeferredWork& work) {
  if (work.held_size > 0) {
    const MemoryRegion* region = shared_.memory.find(work.held_key);
    uint8_t* start = region == nullptr ? nullptr
                                       : region->locate(parameters_.domain, IBV_ACCESS_REMOTE_WRITE,
                                                        work.held_address, work.held_size);
    if (start == nullptr) {
      refuse(work.psn, kNoAccess);
      return false;
    }
    write(work.psn, {start, region->relaxed()}, work.held.data(), work.held_size);
    work.held_size = 0;
  }
  if (!work.has_immediate) return true;
  waiting_for_receive_ = receives_.empty();
  if (waiting_for_receive_) {
    if (parameters_.ordering == Ordering::kMrc) refuse(work.psn, kNoReceive);
    return false;
  }
  --immediates_stashed_;
  return deliver(work.immediate);
}

bool Responder::deliver(const Immediate& immediate) {
  if (!receives_.deliver(immediate, peer_.qpn())) refuse(window_.expected(), kCqOverrun);
  return !failed_;
}

void Responder::refuse(wire::Psn psn, const Failure& failure) {
  refusal_ = &failure;
  refused_psn_ = psn;
  failed_ = failure_report_due_ = psn == window_.expected();
}

void Responder::on_trimmed(const wire::Packet& packet, path::Plane plane) {
  if (window_.classify(packet.bth->psn()) != ReceiveWindow::Arrival::kNew) return;
  acknowledger_.send_nack(packet, plane,
                          packet.trim == wire::Trim::kLastHop ? wire::NackReason::kTrimmedLastHop
                                                              : wire::NackReason::kTrimmed);
}

void Responder::resume(Instant now) {
  advance();
  acknowledger_.set_time(now);
  acknowledger_.on_resumed();
}

void Responder::repeat_failure(path::Plane plane) {
  acknowledger_.reply_on(plane);
  failure_report_due_ = failed_;
}

void Responder::flush_acks() {
  if (!failed_) return acknowledger_.flush();
  if (std::exchange(failure_report_due_, false))
    acknowledger_.send_fatal(refusal_->nak, refused_psn_);
}

}  // namespace mrc::transport
