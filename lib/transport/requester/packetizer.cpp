#include "transport/requester/packetizer.hpp"

#include <algorithm>
#include <bit>
#include <optional>

namespace mrc::transport {

const uint8_t* Packetizer::locate(const ibv_sge& element) const {
  const MemoryRegion* region = shared_.memory.find(element.lkey);
  return region != nullptr ? region->locate(domain_, 0, element.addr, element.length) : nullptr;
}

bool Packetizer::readable(uint64_t request) const {
  const auto list = queue_.gather_list(request);
  return std::all_of(list.begin(), list.end(), [&](const ibv_sge& element) {
    return element.length == 0 || locate(element) != nullptr;
  });
}

// The lkeys are looked up for each packet, because a region may be deregistered at any time.
std::optional<size_t> Packetizer::gather(const PacketSpec& spec, Pieces& pieces) const {
  const SendRequest& request = queue_[spec.request];
  uint32_t skip = offset_of(request, spec.packet);
  uint32_t wanted = payload_size(request, spec.packet);
  if (request.is_inline && wanted > 0) {
    pieces[0] = {queue_.inline_data(spec.request) + skip, wanted};
    return 1;
  }
  if (request.gather_count == 1 && wanted > 0) [[likely]] {
    const uint8_t* start = locate(queue_.gather_list(spec.request)[0]);
    if (start == nullptr) return std::nullopt;
    pieces[0] = {start + skip, wanted};
    return 1;
  }
  size_t count = 0;
  for (const ibv_sge& element : queue_.gather_list(spec.request)) {
    if (wanted == 0) break;
    if (skip >= element.length) {
      skip -= element.length;
      continue;
    }
    const uint8_t* start = locate(element);
    if (start == nullptr) return std::nullopt;
    const uint32_t size = std::min(wanted, element.length - skip);
    pieces[count++] = {start + skip, size};
    wanted -= size;
    skip = 0;
  }
  return count;
}

Packetizer::Outcome Packetizer::send(const PacketSpec& spec, const path::Ev& ev, Instant now) {
  Pieces pieces;
  const std::optional<size_t> piece_count = gather(spec, pieces);
  if (!piece_count) return Outcome::kBadLocalKey;

  const SendRequest& request = queue_[spec.request];
  const bool last = spec.packet + 1 == request.end_packet;
  const uint32_t payload = payload_size(request, spec.packet);
  const auto write = [&](wire::FrameWriter& writer) {
    const auto flags = static_cast<uint8_t>(wire::Bth::kTimestamped |
                                            (spec.resend ? wire::Bth::kRetransmission : 0) |
                                            (spec.ask_for_ack ? wire::Bth::kAckRequest : 0));
    writer.start(
        wire::write_opcode(spec.packet == request.first_packet, last, request.has_immediate),
        psn_of(spec.packet), flags, last && request.solicited);
    auto& meth = writer.append<wire::Meth>();
    meth.receive_msn.set(request.receive_msn);
    meth.msn.set(static_cast<uint16_t>(spec.request + 1));
    writer.append<wire::Tseth>().stamp(now.time_since_epoch().count());
    auto& reth = writer.append<wire::Reth>();
    reth.address.set(request.remote_address + offset_of(request, spec.packet));
    reth.key.set(request.remote_key);
    reth.message_length.set(request.length);
    if (last && request.has_immediate) {
      writer.append<wire::ImmDt>() = std::bit_cast<wire::ImmDt>(request.immediate);
    }
    for (const Piece& piece : std::span(pieces).first(*piece_count)) {
      writer.append_payload(piece.data, piece.size);
    }
  };
  if (!peer_.send(ev, peer_.data_class(spec.resend), body_size(request, spec.packet), write)) {
    return Outcome::kNoRoom;
  }

  Counters& counters = shared_.counters;
  ++counters.planes[ev.plane].packets_sent;
  counters.planes[ev.plane].bytes_sent += payload;
  bytes_sent_ += payload;
  ++ev.load.packets_sent;
  if (spec.resend) {
    ++counters.packets_resent;
    counters.bytes_resent += payload;
    ++packets_resent_;
  }
  counters.evs_used[ev.index] = true;
  return Outcome::kSent;
}

}  // namespace mrc::transport
