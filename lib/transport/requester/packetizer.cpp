#include "transport/requester/packetizer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace mrc::transport {
namespace {

constexpr uint32_t kHeaders = sizeof(wire::WriteHeaders);

wire::Tseth timestamp_of(Instant now) {
  wire::Tseth time{};
  time.stamp(now.time_since_epoch().count());
  return time;
}

}  // namespace

const uint8_t* Packetizer::locate(const ibv_sge& element) const {
  const MemoryRegion* region = shared_.memory.find(element.lkey);
  return region != nullptr ? region->locate(domain_, 0, element.addr, element.length) : nullptr;
}

[[gnu::noinline]] bool Packetizer::is_readable(std::span<const ibv_sge> list) const {
  return std::all_of(list.begin(), list.end(), [&](const ibv_sge& element) {
    return element.length == 0 || locate(element) != nullptr;
  });
}

std::optional<Packetizer::Source> Packetizer::source_of(uint64_t request) const {
  const SendRequest& posted = queue_[request];
  if (posted.gather_count == 1 && posted.length > 0) [[likely]] {
    const uint8_t* start = locate(posted.only_element);
    return start != nullptr ? std::optional(start) : std::nullopt;
  }
  if (posted.is_inline()) return queue_.inline_data(request);
  return is_readable(queue_.gather_list(request)) ? std::optional<Source>(nullptr) : std::nullopt;
}

Packetizer::Piece Packetizer::piece_of(const SendRequest& request, PacketNumber packet) const {
  constexpr uint32_t kAroundBody = sizeof(wire::UdpHeader) + sizeof(wire::Bth) + wire::kIcrcSize;
  const uint32_t offset = static_cast<uint32_t>(packet - request.first_packet) * path_mtu_;
  const bool is_last = packet + 1 == request.end_packet;
  const uint32_t size = is_last ? request.length - offset : path_mtu_;
  const uint32_t body =
      kHeaders + size + (is_last && request.has_immediate() ? sizeof(wire::ImmDt) : 0);
  return {offset, size, body,
          static_cast<uint16_t>(wire::nominal_size(kAroundBody + ((body + 3) & ~3U))), is_last};
}

void Packetizer::gather(wire::FrameWriter& writer, uint64_t request, const Piece& piece) const {
  uint32_t skip = piece.offset;
  uint32_t wanted = piece.size;
  for (const ibv_sge& element : queue_.gather_list(request)) {
    if (wanted == 0) break;
    if (skip >= element.length) {
      skip -= element.length;
      continue;
    }
    const uint32_t size = std::min(wanted, element.length - skip);
    writer.append_payload(locate(element) + skip, size);
    wanted -= size;
    skip = 0;
  }
}

void Packetizer::append_headers(wire::FrameWriter& writer, const SendRequest& request,
                                uint32_t index, uint32_t offset, wire::Tseth time) {
  auto& meth = writer.append<wire::Meth>();
  meth.receive_msn.set(request.receive_msn);
  meth.msn.set(static_cast<uint16_t>(index + 1));
  writer.append<wire::Tseth>() = time;
  auto& reth = writer.append<wire::Reth>();
  reth.address.set(request.remote_address + offset);
  reth.key.set(request.remote_key);
  reth.message_length.set(request.length);
}

bool Packetizer::send(const PacketSpec& spec, const Piece& piece, Source source, const path::Ev& ev,
                      Instant now) {
  const SendRequest& request = queue_[spec.request];
  const auto write = [&](wire::FrameWriter& writer) {
    const auto flags = static_cast<uint8_t>(wire::Bth::kTimestamped |
                                            (spec.resend ? wire::Bth::kRetransmission : 0) |
                                            (spec.ask_for_ack ? wire::Bth::kAckRequest : 0));
    writer.start(wire::write_opcode(piece.offset == 0, piece.is_last, request.has_immediate()),
                 psn_of(spec.packet), flags, piece.is_last && request.is_solicited());
    append_headers(writer, request, static_cast<uint32_t>(spec.request), piece.offset,
                   timestamp_of(now));
    if (piece.is_last && request.has_immediate()) {
      writer.append<wire::ImmDt>() = std::bit_cast<wire::ImmDt>(request.immediate);
    }
    if (source != nullptr) [[likely]] {
      writer.append_payload(source + piece.offset, piece.size, shared_.outbox.buffer_after_next());
    } else {
      gather(writer, spec.request, piece);
    }
  };
  if (!peer_.send_data(ev, spec.resend, piece.body_size, write)) return false;

  count_on_ev(ev);
  count_on_plane(ev.plane, 1, piece.size);
  if (spec.resend) {
    ++shared_.counters.packets_resent;
    shared_.counters.bytes_resent += piece.size;
    ++packets_resent_;
  }
  return true;
}

// The first packet of a write with immediate takes a slot, and the last one is longer.
[[gnu::noinline, gnu::flatten]] size_t Packetizer::find_run(uint64_t request, size_t most,
                                                            SendRun& run) const {
  const uint32_t size = run.payload;
  auto offset = static_cast<uint32_t>(run.first - queue_[request].first_packet) * path_mtu_;
  SendRun::Packet* next = run.packets.data();
  SendRun::Packet* const end = next + most;
  const auto found = [&] { return most - static_cast<size_t>(end - next); };
  for (;; offset = 0) {
    const SendRequest& posted = queue_[request];
    const Source source = source_of(request).value_or(nullptr);
    if (source == nullptr || (posted.has_immediate() && offset == 0)) return found();
    for (bool is_last = false; !is_last; offset += size) {
      const uint32_t left = posted.length - offset;
      is_last = left == size;
      if (is_last ? posted.has_immediate() : left < size || size != path_mtu_) return found();
      *next = {&posted, source + offset, nullptr, static_cast<uint32_t>(request), offset};
      if (++next == end) return most;
    }
    ++request;
    if (posted.length != size || posted.gather_count != 1) continue;
    const size_t alike = find_alike(posted.only_element, request, {next, end});
    if ((next += alike) == end) return most;
    request += alike;
  }
}

// The region of `model` holds one such message, so the subtraction cannot wrap.
[[gnu::noinline]] size_t Packetizer::find_alike(ibv_sge model, uint64_t request,
                                                std::span<SendRun::Packet> packets) const {
  const MemoryRegion::Extent region = shared_.memory.find(model.lkey)->extent();
  const uint64_t highest_offset = region.length - model.length;
  const std::span<const SendRequest> slots = queue_.slots();
  const uint64_t first = request;
  for (SendRun::Packet& packet : packets) {
    const SendRequest& posted = slots[request & (slots.size() - 1)];
    const ibv_sge& element = posted.only_element;
    const uint64_t offset = element.addr - region.iova;
    if (posted.gather_count != 1 || posted.has_immediate() || element.lkey != model.lkey ||
        element.length != model.length || offset > highest_offset)
      break;
    packet.request = &posted;
    packet.payload = region.start + offset;
    packet.index = static_cast<uint32_t>(request++);
    packet.offset = 0;
  }
  return request - first;
}

[[gnu::noinline, gnu::flatten]] void Packetizer::write_frames(SendRun& run, Instant now) {
  const uint32_t size = run.payload;
  // The compiler knows that no store into a frame changes this copy.
  const wire::FrameTemplate headers = peer_.data_headers(false, kHeaders + size);
  std::array<wire::LinkHeader, path::kMaxPlanes> links;
  for (const SendRun::Share& share : run.used_shares())
    peer_.write_link_header(share.plane, links[share.plane]);

  const std::span frames(run.frames.data(), run.count);
  const wire::Tseth time = timestamp_of(now);
  const bool is_short = size < wire::FrameWriter::kWorthFusing;
  std::array<uint8_t*, SendRun::kLongest + 1> positions;
  uint8_t** position = positions.data();
  wire::Psn psn = psn_of(run.first);
  const SendRun::Packet* packet = run.packets.data();
  for (wire::Frame& frame : frames) {
    const path::Ev& ev = *packet->ev;
    const SendRequest& request = *packet->request;
    const uint32_t offset = packet->offset;
    wire::FrameWriter writer(frame.data, links[ev.plane], headers, ev.bits);
    writer.start(wire::write_opcode(offset == 0, offset + size == request.length, false), psn,
                 wire::Bth::kTimestamped);
    append_headers(writer, request, packet->index, offset, time);
    if (is_short) {
      writer.append_payload(packet->payload, size);
      frame.size = writer.finish_unsealed();
    }
    *position++ = writer.position();
    psn = psn + 1;
    ++packet;
  }
  if (is_short) return wire::FrameWriter::seal(headers, {positions.data(), position});

  // The packet behind the run will take this buffer.
  *position = shared_.outbox.buffer_for(peer_.queue_of(run.shares[0].plane));
  for (size_t index = 0; index < frames.size(); ++index) {
    const uint8_t* const end =
        wire::FrameWriter::finish_at(positions[index], headers, {run.packets[index].payload, size},
                                     {run.packets[index + 1].payload, positions[index + 1]});
    frames[index].size = static_cast<uint32_t>(end - frames[index].data);
  }
}

void Packetizer::send_run(SendRun& run, Instant now) {
  write_frames(run, now);
  const size_t step = run.planes;
  for (const SendRun::Share& share : run.used_shares()) {
    size_t index = share.first;
    for (wire::Frame& frame : shared_.outbox.append(peer_.queue_of(share.plane), share.count)) {
      frame = run.frames[index];
      count_on_ev(*run.packets[index].ev);
      index += step;
    }
    count_on_plane(share.plane, share.count, run.payload);
  }
}

void Packetizer::count_on_ev(const path::Ev& ev) {
  if (ev.load.packets_sent++ == 0) [[unlikely]]
    shared_.counters.evs_used[ev.index] = true;
}

void Packetizer::count_on_plane(path::Plane plane, uint32_t packets, uint32_t size) {
  Counters& counters = shared_.counters;
  const uint64_t bytes = uint64_t{packets} * size;
  counters.planes[plane].packets_sent += packets;
  counters.planes[plane].bytes_sent += bytes;
  counters.data_packets += packets;
  counters.data_bytes += bytes;
  bytes_sent_ += bytes;
}

}  // namespace mrc::transport
