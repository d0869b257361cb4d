#include "transport/receiver/stream_receiver.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace mrc::transport {
namespace {

// A shorter payload does not repay the fence behind non-temporal stores.
constexpr size_t kLeastToStream = 2048;

}  // namespace

StreamReceiver::StreamReceiver(EngineShared& shared, Peer& peer, const Parameters& parameters)
    : shared_(shared),
      parameters_(parameters),
      window_(parameters.first_psn, parameters.psn_window),
      acknowledger_(shared, peer, window_, parameters.qpn, parameters.stream,
                    static_cast<uint8_t>(
                        parameters.dynamic_mpr ? parameters.psn_window / wire::kPacketsPerMpr : 0),
                    parameters.flow_control),
      deferred_(shared.deferred) {}

bool StreamReceiver::is_new(const wire::Packet& packet, path::Plane plane, Instant now) {
  acknowledger_.set_time(now);
  switch (window_.classify(packet.bth->psn())) {
    case ReceiveWindow::Arrival::kNew: return true;
    case ReceiveWindow::Arrival::kBeyond: shared_.counters.drop(Drop::kBeyondWindow); break;
    case ReceiveWindow::Arrival::kDuplicate:
      shared_.counters.drop(Drop::kDuplicate);
      acknowledger_.on_duplicate(packet, plane);
      break;
  }
  return false;
}

int64_t StreamReceiver::payload_size_at(uint64_t offset, uint32_t message_length) const {
  const uint32_t mtu = parameters_.path_mtu;
  if (message_length > wire::kMaxMessageSize || (offset & (mtu - 1)) != 0 ||
      (offset >= message_length && offset != 0))
    return -1;
  return std::min(mtu, message_length - static_cast<uint32_t>(offset));
}

StreamReceiver::Target StreamReceiver::target_in(const MemoryRegion& region, uint64_t address,
                                                 size_t size) const {
  const bool relaxed = parameters_.ordering == Ordering::kMrc || region.relaxed();
  return {region.at(address), static_cast<uint32_t>(size), relaxed,
          size >= kLeastToStream && relaxed && region.exceeds_caches()};
}

bool StreamReceiver::find_targets(DomainId domain, SgeList list, uint64_t offset, size_t size,
                                  Scatter& scatter) const {
  return each_part(list, offset, size, [&](const ibv_sge& part) {
    const MemoryRegion* region = shared_.memory.find(part.lkey);
    if (region == nullptr || !region->allows(domain, IBV_ACCESS_LOCAL_WRITE) ||
        !region->contains(part.addr, part.length))
      return false;
    scatter.found[scatter.count++] = target_in(*region, part.addr, part.length);
    return true;
  });
}

void StreamReceiver::write(wire::Psn psn, const Target& target, const uint8_t* source) {
  // The next packet's memory is prefetched while its iCRC is checked, unless it is to be streamed.
  shared_.set_next_placement_hint(target.streams ? nullptr : target.start + target.size);
  if (target.streams) {
    shared_.streaming.add(target.start, source, target.size);
    return shared_.streaming.finish();
  }
  if (target.relaxed) return shared_.placer()(target.start, source, target.size);
  deferred_.place_around_later(psn, target.start, source, target.size);
}

void StreamReceiver::write(wire::Psn psn, const Scatter& scatter, const uint8_t* source) {
  for (const Target& target : scatter.targets()) {
    write(psn, target, source);
    source += target.size;
  }
}

size_t StreamReceiver::tail_size(const Payload& payload, const uint8_t* end) const {
  if (parameters_.ordering == Ordering::kMrc) return 0;
  size_t tail = kOrderedTail;
  if (!payload.ends_message) {
    // If the message's last packet is shorter than the tail, the rest of the tail is in the second
    // to last packet. A write's headers do not identify that packet, so every packet holds back as
    // much.
    const size_t in_last = ((payload.message_length - 1) & (parameters_.path_mtu - 1)) + 1;
    if (in_last >= kOrderedTail) return 0;
    tail -= in_last;
  }
  return std::min(payload.bytes.size(), tail + (reinterpret_cast<uintptr_t>(end) - tail) % 8);
}

[[gnu::noinline]] StreamReceiver::Deferred StreamReceiver::place_and_defer(
    const Payload& payload, std::span<const Target> targets, bool has_work, Deferral reason) {
  const bool early = payload.psn != window_.expected();
  const size_t held = early && !targets.empty()
                          ? tail_size(payload, targets.back().start + targets.back().size)
                          : 0;
  const size_t bulk = payload.bytes.size() - held;
  const auto each_bulk_target = [&](auto visit) {
    size_t done = 0;
    for (auto next = targets.begin(); done < bulk; ++next) {
      Target target = *next;
      target.size = static_cast<uint32_t>(std::min<size_t>(target.size, bulk - done));
      visit(target, early && !target.relaxed, payload.bytes.data() + done);
      done += target.size;
    }
  };

  size_t records = 0;
  each_bulk_target([&](const Target&, bool guarded, const uint8_t*) { records += guarded; });
  if (records == 0 && (held > 0 || has_work)) records = 1;
  if (records > 0 && !deferred_.has_room(records, early ? reason : Deferral::kExpected))
    return {false, nullptr};

  DeferredWork* work = nullptr;
  each_bulk_target([&](const Target& target, bool guarded, const uint8_t* source) {
    if (!guarded) return write(payload.psn, target, source);
    work = &deferred_.insert(payload.psn);
    deferred_.place_and_protect(*work, target.start, source, target.size);
  });
  if (records == 0) return {true, nullptr};
  if (work == nullptr) work = &deferred_.insert(payload.psn);
  work->address = payload.address + bulk;
  work->held_size = static_cast<uint8_t>(held);
  if (held > 0) std::memcpy(work->held.data(), payload.bytes.data() + bulk, held);
  return {true, work};
}

bool StreamReceiver::begin_run(const wire::Packet& model, DomainId domain, SgeList list,
                               Run& run) const {
  const uint32_t mtu = parameters_.path_mtu;
  if (model.payload.size() != mtu || model.congested || has_deferred_work() ||
      payload_size_at(run.offset, run.message_length) != mtu)
    return false;
  const uint64_t before_last = (run.message_length - run.offset - 1) & ~uint64_t{mtu - 1};
  Scatter scatter;
  if (before_last == 0 || !find_targets(domain, list, run.offset, before_last, scatter))
    return false;
  run.target = scatter.found[0];
  run.room = std::exchange(run.target.size, mtu) >> std::countr_zero(mtu);
  run.before = run.ack_requested = window_.cumulative();
  return true;
}

bool StreamReceiver::fits_run(const Run& run, const wire::WriteFields& packet) const {
  return packet.opcode == run.opcode && run.packets < run.room &&
         window_.is_alone_and_expected(packet.psn) && packet.address == run.offset &&
         packet.message_length == run.message_length;
}

void StreamReceiver::continue_run(Run& run, const wire::WriteFields& packet, path::Plane plane) {
  write(packet.psn, run.target, packet.payload);
  window_.pass(false);
  if (packet.ack_requested) run.ack_requested = packet.psn;
  PlaneCounters& counters = shared_.counters.planes[plane];
  ++counters.packets_received;
  counters.bytes_received += run.target.size;
  ++run.packets;
  run.offset += run.target.size;
  run.target.start += run.target.size;
}

void StreamReceiver::end_run(const Run& run, const wire::Packet& last, path::Plane plane) {
  count_packets(run.packets, uint64_t{run.packets} * run.target.size);
  acknowledger_.on_run(run.packets, run.before, run.ack_requested, last, plane);
}

bool StreamReceiver::record(const wire::Packet& packet, path::Plane plane, bool ends_message) {
  const wire::Psn psn = packet.bth->psn();
  Counters& counters = shared_.counters;
  counters.count_received(plane, packet.payload.size());
  bytes_received_ += packet.payload.size();
  if (window_.is_alone_and_expected(psn) && deferred_.empty()) [[likely]] {
    window_.pass(ends_message);
    return false;
  }
  const bool in_order = psn == window_.expected();
  counters.packets_out_of_order += in_order ? 0 : 1;
  window_.record(psn, ends_message);
  return in_order;
}

[[gnu::noinline]] void StreamReceiver::turn_away(const wire::Packet& packet, path::Plane plane) {
  shared_.counters.drop(Drop::kNoResource);
  acknowledger_.send_nack(packet, plane, wire::NackReason::kNoResource);
}

[[gnu::noinline]] void StreamReceiver::on_trimmed(const wire::Packet& packet, path::Plane plane) {
  if (window_.classify(packet.bth->psn()) != ReceiveWindow::Arrival::kNew) return;
  acknowledger_.send_nack(packet, plane,
                          packet.trim == wire::Trim::kLastHop ? wire::NackReason::kTrimmedLastHop
                                                              : wire::NackReason::kTrimmed);
}

}  // namespace mrc::transport
