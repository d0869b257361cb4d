#include "transport/sender/packetizer.hpp"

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

uint64_t length_and_key(const ibv_sge& element) {
  return uint64_t{element.lkey} << 32 | element.length;
}

}  // namespace

Packetizer::Piece Packetizer::piece_of(const Message& message, PacketNumber packet) const {
  constexpr uint32_t kAroundBody = sizeof(wire::UdpHeader) + sizeof(wire::Bth) + wire::kIcrcSize;
  const uint32_t offset = static_cast<uint32_t>(packet - message.first_packet) * path_mtu_;
  const bool is_last = packet + 1 == message.end_packet;
  const uint32_t size = is_last ? message.length - offset : path_mtu_;
  const uint32_t body =
      kHeaders + size + (is_last && message.has_immediate() ? sizeof(wire::ImmDt) : 0);
  return {offset, size, body,
          static_cast<uint16_t>(wire::nominal_size(kAroundBody + wire::padded(body))), is_last};
}

wire::Reth& Packetizer::append_headers(wire::FrameWriter& writer, const Message& message,
                                       uint32_t index, uint32_t offset, wire::Tseth time) {
  // The message is read first. The compiler cannot tell that a store into the frame leaves it
  // alone, and would otherwise zero each header before filling it.
  const uint32_t numbers = uint32_t{message.number} << 16 | static_cast<uint16_t>(index + 1);
  const uint64_t address = message.remote_address + offset;
  const uint32_t key = message.remote_key;
  const uint32_t length = message.length;
  static_assert(sizeof(wire::Meth) == sizeof numbers);
  writer.append<wire::Be32>().set(numbers);
  writer.append<wire::Tseth>() = time;
  auto& reth = writer.append<wire::Reth>();
  reth.address.set(address);
  reth.key.set(key);
  reth.message_length.set(length);
  return reth;
}

bool Packetizer::send(const PacketSpec& spec, const Piece& piece,
                      std::optional<PayloadSource::Start> start, const path::Ev& ev, Instant now) {
  const Message& message = queue_[spec.message];
  const uint32_t size = start ? piece.size : 0;
  const auto write = [&](wire::FrameWriter& writer) {
    const auto flags = static_cast<uint8_t>(wire::Bth::kTimestamped |
                                            (spec.resend ? wire::Bth::kRetransmission : 0) |
                                            (spec.ask_for_ack ? wire::Bth::kAckRequest : 0));
    writer.start(wire::opcodes_of(message.operation())
                     .of(piece.offset == 0, piece.is_last, message.has_immediate()),
                 psn_of(spec.packet), flags, piece.is_last && message.is_solicited());
    wire::Reth& reth = append_headers(writer, message, static_cast<uint32_t>(spec.message),
                                      piece.offset, timestamp_of(now));
    if (message.awaits_response()) reth.message_length.set(message.response_length);
    if (message.operation() == wire::Operation::kSend) add_ack(reth);
    if (!start) return reth.key.set(static_cast<uint32_t>(wire::Syndrome::kAccessError));
    if (piece.is_last && message.has_immediate())
      writer.append<wire::ImmDt>() = std::bit_cast<wire::ImmDt>(message.immediate);
    source_.append(writer, spec.message, *start, piece.offset, size,
                   shared_.outbox.buffer_after_next());
  };
  if (!peer_.send_data(ev, spec.resend, start ? piece.body_size : kHeaders, write)) return false;

  count_on_ev(ev);
  count_on_plane(ev.plane, 1, size);
  if (spec.resend) {
    ++shared_.counters.packets_resent;
    shared_.counters.bytes_resent += size;
    ++packets_resent_;
  }
  return true;
}

// The first packet of a write with immediate takes a slot, and the last one is longer.
[[gnu::noinline, gnu::flatten]] size_t Packetizer::find_run(uint64_t index, size_t most,
                                                            SendRun& run) const {
  const uint32_t size = run.payload;
  auto offset = static_cast<uint32_t>(run.first - queue_[index].first_packet) * path_mtu_;
  SendRun::Packet* next = run.packets.data();
  SendRun::Packet* const end = next + most;
  const auto found = [&] { return most - static_cast<size_t>(end - next); };
  for (;; offset = 0) {
    const Message& message = queue_[index];
    if (message.operation() != run.operation || (message.is_write_with_immediate() && offset == 0))
      return found();
    const PayloadSource::Start start = source_.start_of(index).value_or(nullptr);
    if (start == nullptr) return found();
    for (bool is_last = false; !is_last; offset += size) {
      const uint32_t left = message.length - offset;
      is_last = left == size;
      if (is_last ? !message.is_plain(run.operation) : left < size || size != path_mtu_)
        return found();
      *next = {&message, start + offset, nullptr, static_cast<uint32_t>(index), offset};
      if (++next == end) return most;
    }
    ++index;
    if (message.length != size || message.element_count != 1) continue;
    const size_t alike = find_alike(message, index, {next, end});
    if ((next += alike) == end) return most;
    index += alike;
  }
}

[[gnu::noinline]] size_t Packetizer::find_alike(const Message& model, uint64_t index,
                                                std::span<SendRun::Packet> packets) const {
  const ibv_sge like = model.only_element;
  const uint16_t shape = model.shape();
  const MemoryRegion::Extent region = shared_.memory.find(like.lkey)->extent();
  // The region holds one such message, so the subtraction cannot wrap.
  const uint64_t highest_offset = region.length - like.length;
  const std::span<const Message> slots = queue_.slots();
  const uint64_t first = index;
  for (SendRun::Packet& packet : packets) {
    const Message& message = slots[index & (slots.size() - 1)];
    const ibv_sge& element = message.only_element;
    const uint64_t offset = element.addr - region.iova;
    if (message.shape() != shape || length_and_key(element) != length_and_key(like) ||
        offset > highest_offset)
      break;
    packet.message = &message;
    packet.payload = region.start + offset;
    packet.index = static_cast<uint32_t>(index++);
    packet.offset = 0;
  }
  return index - first;
}

template <wire::Operation kOperation>
[[gnu::noinline, gnu::flatten]] void Packetizer::write_frames(SendRun& run, Instant now) {
  const uint32_t size = run.payload;
  // The compiler knows that no store into a frame changes this copy.
  const wire::FrameTemplate headers = peer_.data_headers(false, kHeaders + size);
  std::array<wire::LinkHeader, path::kMaxPlanes> links;
  for (const SendRun::Share& share : run.used_shares())
    peer_.write_link_header(share.plane, links[share.plane]);

  const std::span frames(run.frames.data(), run.count);
  const wire::Tseth time = timestamp_of(now);
  constexpr const wire::MessageOpcodes& kOpcodes = wire::opcodes_of(kOperation);
  const bool is_short = size < wire::FrameWriter::kWorthFusing;
  std::array<uint8_t*, SendRun::kLongest + 1> positions;
  uint8_t** position = positions.data();
  wire::Psn psn = psn_of(run.first);
  const SendRun::Packet* packet = run.packets.data();
  for (wire::Frame& frame : frames) {
    const path::Ev& ev = *packet->ev;
    const Message& message = *packet->message;
    const uint32_t offset = packet->offset;
    wire::FrameWriter writer(frame.data, links[ev.plane], headers, ev.bits);
    const wire::Opcode opcode =
        offset + size == message.length
            ? (offset == 0 ? kOpcodes.of(true, true) : kOpcodes.of(false, true))
            : (offset == 0 ? kOpcodes.of(true, false) : kOpcodes.of(false, false));
    writer.start(opcode, psn, wire::Bth::kTimestamped);
    wire::Reth& reth = append_headers(writer, message, packet->index, offset, time);
    if (kOperation == wire::Operation::kSend) add_ack(reth);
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
  using enum wire::Operation;
  switch (run.operation) {
    case kWrite: write_frames<kWrite>(run, now); break;
    case kSend: write_frames<kSend>(run, now); break;
    default: write_frames<kResponse>(run, now);
  }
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
  const uint64_t bytes = uint64_t{packets} * size;
  shared_.counters.count_sent(plane, packets, bytes);
  bytes_sent_ += bytes;
}

}  // namespace mrc::transport
