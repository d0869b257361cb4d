#include "mrc/decode/transport_dissector.hpp"

namespace mrc::cli {
namespace {

// Returns false if a header that the opcode requires is missing.
bool take_extended_headers(Cursor& cursor, DecodedFrame& frame) {
  using wire::Opcode;
  wire::Packet& packet = frame.packet;
  const Opcode opcode = packet.bth->opcode;
  if (has_reth(opcode)) {
    if (!cursor.take(packet.meth)) return false;
    if (packet.bth->timestamped() && !cursor.take(packet.tseth)) return false;
  }
  if (is_data(opcode)) {
    if (packet.trim != wire::Trim::kNone) return true;
    return (has_reth(opcode) ? cursor.take(packet.reth) : cursor.take(frame.deth)) &&
           (!has_immediate(opcode) || cursor.take(packet.immediate));
  }
  switch (opcode) {
    case Opcode::kAck: return cursor.take(frame.aeth);
    case Opcode::kEndpointRequest: return cursor.take(frame.erth);
    case Opcode::kEndpointResponse: return cursor.take(frame.eeth);
    case Opcode::kSack:
    case Opcode::kResponseSack: return cursor.take(frame.seth) && cursor.take(frame.cc_state);
    case Opcode::kNack:
    case Opcode::kResponseNack:
    case Opcode::kRnrNak: return cursor.take(frame.neth);
    case Opcode::kProbe:
    case Opcode::kResponseProbe: return cursor.take(frame.peth);
    default: return true;
  }
}

// Returns what contradicts the datagram's size, or null. `body_size` counts the bytes between the
// last header and the iCRC.
const char* length_fault(const wire::Packet& packet, size_t datagram_size, size_t body_size) {
  if (packet.udp->length.get() != sizeof(wire::UdpHeader) + datagram_size &&
      !is_nack(packet.bth->opcode)) {
    return "the UDP length differs from the IP length";
  }
  if (is_data(packet.bth->opcode) && (body_size % 4 != 0 || body_size < packet.bth->pad())) {
    return "the payload is not padded correctly";
  }
  return nullptr;
}

}  // namespace

Verdict dissect_transport(Datagram datagram, DecodedFrame& frame) {
  wire::Packet& packet = frame.packet;
  Cursor& cursor = datagram.captured;
  const auto whole = cursor.rest();
  if (!cursor.take(packet.bth)) return Verdict::kTruncated;
  if (packet.trim != wire::Trim::kNone) {
    take_extended_headers(cursor, frame);
    return datagram.verdict;
  }

  if (datagram.size < sizeof(wire::Bth) + wire::kIcrcSize) return Verdict::kTruncated;
  const size_t icrc_offset = datagram.size - wire::kIcrcSize;
  cursor.limit_to(icrc_offset - sizeof(wire::Bth));
  if (!take_extended_headers(cursor, frame)) return Verdict::kTruncated;
  const size_t body_size = icrc_offset - static_cast<size_t>(cursor.rest().data() - whole.data());
  if (is_data(packet.bth->opcode)) {
    frame.payload_size = body_size - std::min<size_t>(body_size, packet.bth->pad());
  }

  if (datagram.verdict != Verdict::kOk) return datagram.verdict;
  if (whole.size() < datagram.size) return Verdict::kTruncated;
  if (const char* fault = length_fault(packet, datagram.size, body_size)) {
    frame.why_unchecked = fault;
    return Verdict::kMalformed;
  }
  packet.payload = cursor.rest().first(frame.payload_size);
  packet.covered = packet.ipv6 != nullptr ? reinterpret_cast<const uint8_t*>(packet.ipv6)
                                          : reinterpret_cast<const uint8_t*>(packet.ipv4);
  packet.icrc = &whole[icrc_offset];
  return Verdict::kOk;
}

}  // namespace mrc::cli
