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

// A shorter payload does not repay the fence behind non-temporal stores.
constexpr size_t kLeastToStream = 2048;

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

// The first and the last packet each show where the whole message lies, so for these packets the
// whole range is checked.
bool lies_in(const MemoryRegion& region, wire::Opcode opcode, uint64_t address, uint32_t message,
             size_t payload) {
  if (wire::ends_message(opcode)) return region.contains(address + payload - message, message);
  return region.contains(address, opcode == wire::Opcode::kWriteMiddle ? payload : message);
}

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
  const bool in_order = psn == window_.expected();
  if (in_order && (packet.immediate == nullptr || !receives_.empty())) [[likely]] {
    accept(packet, target);
  } else if (!accept_and_defer(packet, target)) {
    return turn_away(packet, plane);
  }
  if (failed_) return;

  const size_t payload = packet.payload.size();
  ++counters.planes[plane].packets_received;
  counters.planes[plane].bytes_received += payload;
  ++counters.data_packets;
  counters.data_bytes += payload;
  bytes_received_ += payload;
  const bool ends_message = wire::ends_message(packet.bth->opcode);
  if (window_.is_alone_and_expected(psn) && deferred_.empty() && refusal_ == nullptr) [[likely]] {
    window_.pass(ends_message);
    counters.messages_received += ends_message ? 1 : 0;
  } else {
    counters.packets_out_of_order += in_order ? 0 : 1;
    window_.record(psn, ends_message);
    if (in_order) advance();
  }
  acknowledger_.on_new(packet, plane);
}

bool Responder::begin_run(const wire::Packet& packet, Run& run) const {
  const wire::Psn psn = packet.bth->psn();
  if (packet.payload.empty() || packet.immediate != nullptr || packet.congested ||
      window_.classify(psn) != ReceiveWindow::Arrival::kDuplicate || !deferred_.empty() ||
      refusal_ != nullptr || !permissions_.remote_write)
    return false;
  const MemoryRegion* region = writable_region(packet.reth->key.get());
  if (region == nullptr) return false;
  const auto payload = static_cast<uint32_t>(packet.payload.size());
  run = {region,
         target_in(*region, nullptr, payload),
         payload,
         0,
         window_.messages_completed(),
         psn,
         psn,
         psn};
  return true;
}

// With RC's ordering, a packet out of order may have to be protected or held back.
bool Responder::fits_run(const Run& run, const wire::WriteFields& packet) const {
  if (!window_.is_alone_and_expected(packet.psn) &&
      (parameters_.ordering != Ordering::kMrc || !packet.psn.is_after(run.last) ||
       window_.classify(packet.psn) != ReceiveWindow::Arrival::kNew))
    return false;
  // With a constant opcode, the compiler drops most of these checks.
  const auto is_valid = [&](wire::Opcode opcode) {
    return packet.opcode == opcode && length_is_right(opcode, packet.message_length, run.payload) &&
           lies_in(*run.region, opcode, packet.address, packet.message_length, run.payload);
  };
  return is_valid(wire::Opcode::kWriteOnly) || is_valid(wire::Opcode::kWriteMiddle) ||
         is_valid(wire::Opcode::kWriteFirst) || is_valid(wire::Opcode::kWriteLast);
}

void Responder::continue_run(Run& run, const wire::WriteFields& packet, path::Plane plane) {
  const wire::Psn psn = run.last = packet.psn;
  const uint32_t payload = run.payload;
  Target target = run.target;
  target.start = run.region->at(packet.address);
  ++run.packets;
  if (packet.ack_requested) run.ack_requested = psn;
  if (window_.is_alone_and_expected(psn)) [[likely]] {
    window_.pass(wire::ends_message(packet.opcode));
  } else {
    shared_.counters.packets_out_of_order += psn != window_.expected() ? 1 : 0;
    window_.record(psn, wire::ends_message(packet.opcode));
    while (window_.expected_has_arrived()) window_.advance();
  }
  PlaneCounters& counters = shared_.counters.planes[plane];
  ++counters.packets_received;
  counters.bytes_received += payload;
  if (target.streams) return shared_.streaming.add(target.start, packet.payload, payload);
  write(psn, target, packet.payload, payload);
}

void Responder::end_run(const Run& run, const wire::Packet& last, path::Plane plane) {
  if (run.target.streams) shared_.streaming.finish();
  Counters& counters = shared_.counters;
  const uint64_t bytes = uint64_t{run.packets} * run.payload;
  counters.data_packets += run.packets;
  counters.data_bytes += bytes;
  counters.messages_received += window_.messages_completed() - run.messages_before;
  bytes_received_ += bytes;
  acknowledger_.on_run(run.packets, run.before, run.ack_requested, last, plane);
}

bool Responder::length_is_right(wire::Opcode opcode, uint32_t message, size_t payload) const {
  const uint32_t mtu = parameters_.path_mtu;
  const bool first = wire::starts_message(opcode);
  if (message > wire::kMaxMessageSize) return false;
  if (!wire::ends_message(opcode)) return payload == mtu && message > (first ? mtu : 2 * mtu);
  if (first) return payload == message && message <= mtu;
  return message > mtu && payload == ((message - 1) & (mtu - 1)) + 1;
}

const Failure* Responder::check(const wire::Packet& packet, Target& target) const {
  const wire::Opcode opcode = packet.bth->opcode;
  if (!wire::is_write(opcode)) return &kBadOpcode;
  const uint32_t message = packet.reth->message_length.get();
  const size_t payload = packet.payload.size();
  if (!length_is_right(opcode, message, payload)) return &kBadLength;
  if (packet.immediate != nullptr && immediates_stashed_ >= parameters_.max_immediates) {
    return &kTooManyImmediates;
  }
  if (!permissions_.remote_write) return &kNoAccess;
  // As in RC, the rkey of a write of zero bytes is not checked.
  if (packet.payload.empty()) return nullptr;

  const MemoryRegion* region = writable_region(packet.reth->key.get());
  const uint64_t address = packet.reth->address.get();
  if (region == nullptr || !lies_in(*region, opcode, address, message, payload)) return &kNoAccess;
  target = target_in(*region, region->at(address), payload);
  return nullptr;
}

const MemoryRegion* Responder::writable_region(uint32_t key) const {
  const MemoryRegion* region = shared_.memory.find(key);
  return region != nullptr && region->allows(parameters_.domain, IBV_ACCESS_REMOTE_WRITE) ? region
                                                                                          : nullptr;
}

Responder::Target Responder::target_in(const MemoryRegion& region, uint8_t* start,
                                       size_t payload) const {
  const bool relaxed = parameters_.ordering == Ordering::kMrc || region.relaxed();
  return {start, relaxed, payload >= kLeastToStream && relaxed && region.exceeds_caches()};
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
  // The next packet's memory is prefetched while its iCRC is checked, unless it is to be streamed.
  shared_.set_next_placement_hint(target.streams ? nullptr : target.start + size);
  if (target.streams) {
    shared_.streaming.add(target.start, source, size);
    return shared_.streaming.finish();
  }
  if (target.relaxed) return shared_.placer()(target.start, source, size);
  deferred_.place_around_later(psn, target.start, source, size);
}

void Responder::accept(const wire::Packet& packet, const Target& target) {
  const wire::Psn psn = packet.bth->psn();
  if (!packet.payload.empty()) write(psn, target, packet.payload.data(), packet.payload.size());
  if (packet.immediate != nullptr) deliver(immediate_of(packet));
}

[[gnu::noinline]] bool Responder::accept_and_defer(const wire::Packet& packet,
                                                   const Target& target) {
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

[[gnu::noinline]] void Responder::advance() {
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

[[gnu::noinline]] bool Responder::deliver(const Immediate& immediate) {
  if (!receives_.deliver(immediate, peer_.qpn())) refuse(window_.expected(), kCqOverrun);
  return !failed_;
}

void Responder::refuse(wire::Psn psn, const Failure& failure) {
  refusal_ = &failure;
  refused_psn_ = psn;
  failed_ = failure_report_due_ = psn == window_.expected();
}

[[gnu::noinline]] void Responder::on_trimmed(const wire::Packet& packet, path::Plane plane) {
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
