// The one table that says what each opcode means. The parser, the QP and `mrc decode` all read it.
#pragma once

#include <array>

#include "wire/transport_headers.hpp"

namespace mrc::wire {

// What a packet is part of. A packet of an operation up to kResponse has a METH and a RETH, and
// takes a PSN. kResponse answers a READ or an atomic. Control packets have kNone.
enum class Operation : uint8_t {
  kWrite,
  kSend,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kResponse,
  kDatagram,
  kNone,
};

// Each direction of a connection has two streams of packets, with separate PSNs. MRC 1.0 has only
// the first.
enum class StreamId : uint8_t { kRequests, kResponses };

struct OpcodeTraits {
  // This is null for an opcode that is not defined.
  const char* name = nullptr;
  Operation operation = Operation::kNone;
  // A response's place in its message follows from its offset, so its opcode has neither flag.
  bool starts_message = false;
  bool ends_message = false;
  bool has_immediate = false;
  // A control packet has a header of this size behind its BTH.
  uint8_t control_size = 0;
  // The BTH's P_Key field holds a provisioned value, and not the partition key.
  bool lacks_p_key = false;
};

inline constexpr std::array<OpcodeTraits, 256> kOpcodeTraits = [] {
  using enum Opcode;
  std::array<OpcodeTraits, 256> table{};
  const auto set = [&](Opcode opcode, const OpcodeTraits& traits) {
    table[static_cast<uint8_t>(opcode)] = traits;
  };
  set(kWriteFirst, {"WRITE_FIRST", Operation::kWrite, true, false});
  set(kWriteMiddle, {"WRITE_MIDDLE", Operation::kWrite, false, false});
  set(kWriteLast, {"WRITE_LAST", Operation::kWrite, false, true});
  set(kWriteLastImmediate, {"WRITE_LAST_IMM", Operation::kWrite, false, true, true});
  set(kWriteOnly, {"WRITE_ONLY", Operation::kWrite, true, true});
  set(kWriteOnlyImmediate, {"WRITE_ONLY_IMM", Operation::kWrite, true, true, true});
  set(kAck, {.name = "ACK", .control_size = sizeof(Aeth)});
  set(kEndpointRequest, {.name = "ENDPOINT_REQUEST", .control_size = sizeof(Erth)});
  set(kEndpointResponse, {.name = "ENDPOINT_RESPONSE", .control_size = sizeof(Eeth)});
  set(kSack, {.name = "SACK", .control_size = sizeof(Sack), .lacks_p_key = true});
  set(kNack, {.name = "NACK", .control_size = sizeof(Neth), .lacks_p_key = true});
  set(kProbe, {.name = "PROBE", .control_size = sizeof(Peth), .lacks_p_key = true});

  set(kSendFirst, {"SEND_FIRST", Operation::kSend, true, false});
  set(kSendMiddle, {"SEND_MIDDLE", Operation::kSend, false, false});
  set(kSendLast, {"SEND_LAST", Operation::kSend, false, true});
  set(kSendLastImmediate, {"SEND_LAST_IMM", Operation::kSend, false, true, true});
  set(kSendOnly, {"SEND_ONLY", Operation::kSend, true, true});
  set(kSendOnlyImmediate, {"SEND_ONLY_IMM", Operation::kSend, true, true, true});
  set(kRead, {"READ", Operation::kRead, true, true});
  set(kCompareSwap, {"COMPARE_SWAP", Operation::kCompareSwap, true, true});
  set(kFetchAdd, {"FETCH_ADD", Operation::kFetchAdd, true, true});
  set(kResponse, {"RESPONSE", Operation::kResponse});
  set(kDatagram, {"DATAGRAM", Operation::kDatagram, true, true});
  set(kDatagramImmediate, {"DATAGRAM_IMM", Operation::kDatagram, true, true, true});
  set(kRnrNak, {.name = "RNR_NAK", .control_size = sizeof(Neth)});
  set(kResponseSack, {.name = "RESPONSE_SACK", .control_size = sizeof(Sack), .lacks_p_key = true});
  set(kResponseNack, {.name = "RESPONSE_NACK", .control_size = sizeof(Neth), .lacks_p_key = true});
  set(kResponseProbe,
      {.name = "RESPONSE_PROBE", .control_size = sizeof(Peth), .lacks_p_key = true});
  return table;
}();

constexpr const OpcodeTraits& traits_of(Opcode opcode) {
  return kOpcodeTraits[static_cast<uint8_t>(opcode)];
}
constexpr Operation operation_of(Opcode opcode) { return traits_of(opcode).operation; }
constexpr bool is_write(Opcode opcode) { return operation_of(opcode) == Operation::kWrite; }
constexpr bool has_reth(Opcode opcode) { return operation_of(opcode) <= Operation::kResponse; }
constexpr bool is_data(Opcode opcode) { return operation_of(opcode) != Operation::kNone; }
constexpr bool has_immediate(Opcode opcode) { return traits_of(opcode).has_immediate; }
constexpr bool starts_message(Opcode opcode) { return traits_of(opcode).starts_message; }
constexpr bool ends_message(Opcode opcode) { return traits_of(opcode).ends_message; }
constexpr bool is_atomic(Operation operation) {
  return operation == Operation::kCompareSwap || operation == Operation::kFetchAdd;
}
// A NACK for a trimmed packet carries that packet's UDP length instead of its own.
constexpr bool is_nack(Opcode opcode) {
  return opcode == Opcode::kNack || opcode == Opcode::kResponseNack;
}

// Returns whether the opcode lies in the range of this project's extension.
constexpr bool is_extension(Opcode opcode) { return opcode >= Opcode::kSendFirst; }
// Returns whether the opcode is in MRC's range, 0xC0 to 0xDF, even if MRC does not define it, or is
// one that the extension defines. The opcodes of other transports, such as RoCE's, are neither.
constexpr bool is_mrc(Opcode opcode) {
  return traits_of(opcode).name != nullptr || static_cast<uint8_t>(opcode) >> 5 == 0b110;
}

// Takes kSack, kNack or kProbe, and returns the opcode of that packet on `stream`.
constexpr Opcode on_stream(Opcode control, StreamId stream) {
  constexpr uint8_t kResponseBit = 0x20;
  return Opcode{static_cast<uint8_t>(static_cast<uint8_t>(control) |
                                     (stream == StreamId::kResponses ? kResponseBit : 0))};
}

// The opcodes of one operation's packets, by their place in the message.
struct MessageOpcodes {
  // Only a message's last packet carries its immediate.
  constexpr Opcode of(bool first, bool last, bool immediate = false) const {
    return opcodes[(first ? 1 : 0) + (last ? 2 : 0) + (last && immediate ? 4 : 0)];
  }

  std::array<Opcode, 8> opcodes;
};

// An operation with a single opcode has it in every place.
inline constexpr auto kMessageOpcodes = [] {
  std::array<MessageOpcodes, static_cast<size_t>(Operation::kNone)> table{};
  for (size_t code = 0; code < kOpcodeTraits.size(); ++code) {
    const OpcodeTraits& traits = kOpcodeTraits[code];
    if (traits.operation == Operation::kNone) continue;
    const auto opcode = static_cast<Opcode>(code);
    auto& opcodes = table[static_cast<size_t>(traits.operation)].opcodes;
    if (opcodes[0] == Opcode{}) opcodes.fill(opcode);
    opcodes[(traits.starts_message ? 1 : 0) + (traits.ends_message ? 2 : 0) +
            (traits.has_immediate ? 4 : 0)] = opcode;
  }
  return table;
}();

constexpr const MessageOpcodes& opcodes_of(Operation operation) {
  return kMessageOpcodes[static_cast<size_t>(operation)];
}

}  // namespace mrc::wire
