// MRC's transport headers, as they are laid out on the wire: the base transport header (BTH) and
// the extended headers behind it (OCP MRC 1.0, sections 6.2.2 and 7.5.5 to 7.5.6).
//
// A write carries a BTH, a METH, an optional TSETH, a RETH, perhaps an immediate, and the payload.
// A control packet carries a BTH and the one struct that Opcode names for it. Packets arrive out of
// order, so a responder reports them with selective acknowledgements (SACKs). An entropy value (EV)
// is the part of a packet's headers that selects its path.
//
// The opcodes from 0xE0 on are this project's extension, which docs/extension.md specifies. Its
// SENDs, READs, atomics and responses have the headers of a write.
//
// The structs' data members are raw wire fields. Where a field is packed or signed, a member
// function decodes it. The fields `requester_qp` and `responder_qp` hold only the low 16 bits of a
// QP number, and the BTH's `destination_qp` is what finds the QP.
#pragma once

#include <array>
#include <optional>

#include "wire/byte_order.hpp"
#include "wire/psn.hpp"

namespace mrc::wire {

enum class Opcode : uint8_t {
  kWriteFirst = 0xC6,
  kWriteMiddle = 0xC7,
  kWriteLast = 0xC8,
  kWriteLastImmediate = 0xC9,
  kWriteOnly = 0xCA,
  kWriteOnlyImmediate = 0xCB,
  kAck = 0xD1,               // An Aeth follows the BTH.
  kEndpointRequest = 0xD8,   // An Erth follows.
  kEndpointResponse = 0xD9,  // An Eeth follows.
  kSack = 0xDC,              // A Sack follows.
  kNack = 0xDD,              // A Neth follows.
  kProbe = 0xDE,             // A Peth follows.

  kSendFirst = 0xE0,
  kSendMiddle = 0xE1,
  kSendLast = 0xE2,
  kSendLastImmediate = 0xE3,
  kSendOnly = 0xE4,
  kSendOnlyImmediate = 0xE5,
  kRead = 0xEC,
  kResponse = 0xF0,
  kRnrNak = 0xF1,       // A Neth follows.
  kCompareSwap = 0xF3,  // The payload of an atomic is an AtomicOperands.
  kFetchAdd = 0xF4,
  kDatagram = 0xF6,  // A Deth follows, and then any immediate and the payload.
  kDatagramImmediate = 0xF7,
  kResponseSack = 0xFC,
  kResponseNack = 0xFD,
  kResponseProbe = 0xFE,
};

// Endpoint requests and responses, which belong to no connection, go to this QP number.
constexpr uint32_t kEndpointQpn = 2;
// The frames of the perf tools' --raw go to this QP number, which no QP is ever given.
constexpr uint32_t kBareLinkQpn = 0xFFFFFF;
constexpr uint32_t kMaxMessageSize = 1U << 31;
constexpr uint32_t kMinPathMtu = 256;
constexpr uint32_t kMaxPathMtu = 4096;
// The maximum PSN range (MPR) is how far a requester may send beyond the cumulative
// acknowledgement. The MPR is counted in units of this many packets.
constexpr uint32_t kPacketsPerMpr = 128;
// A SACK's bitmap covers this many PSNs.
constexpr int kSackBits = 64;
constexpr size_t kIcrcSize = 4;

// Returns `size` with the padding that brings a packet's payload to a multiple of 4 bytes.
constexpr uint32_t padded(size_t size) { return static_cast<uint32_t>(size + 3) & ~3U; }

// Returns the size in bytes that both ends charge for a packet in congestion control. `udp_length`
// is the UDP header's length field. The 40 bytes are the size of an IPv6 header, and are added
// whatever IP headers the packet really has, so that both ends count alike.
constexpr uint32_t nominal_size(uint32_t udp_length) { return udp_length + 40; }

// The top bit of a P_Key means full membership. Two limited members may not talk to each other.
constexpr bool p_keys_match(uint16_t ours, uint16_t theirs) {
  return ((ours ^ theirs) & 0x7FFF) == 0 && ((ours | theirs) & 0x8000) != 0;
}

struct Bth {
  // These are the bits of `flags`. kRetransmission marks a resend, and the SACK or NACK that a
  // resend causes. kTimestamped says that a write has a TSETH.
  static constexpr uint8_t kAckRequest = 0x80;
  static constexpr uint8_t kRetransmission = 0x20;
  static constexpr uint8_t kTimestamped = 0x10;

  Opcode opcode;
  uint8_t event_pad_version;
  Be16 p_key;
  uint8_t variant;  // Switches may change this byte, so the iCRC leaves it out.
  Be24 destination_qp;
  uint8_t flags;
  Be24 sequence;

  // solicited() and migrated() are RC's solicited event (SE) and migration (M) bits.
  bool solicited() const { return (event_pad_version & 0x80) != 0; }
  bool migrated() const { return (event_pad_version & 0x40) != 0; }
  uint8_t pad() const { return (event_pad_version >> 4) & 3; }
  uint8_t version() const { return event_pad_version & 0xF; }
  bool ack_requested() const { return (flags & kAckRequest) != 0; }
  bool retransmitted() const { return (flags & kRetransmission) != 0; }
  bool timestamped() const { return (flags & kTimestamped) != 0; }
  // The flags and the PSN share a word, which is quicker to move than its parts.
  Psn psn() const { return Psn(reinterpret_cast<const Be32*>(&flags)->get()); }
  void set_flags_and_psn(uint8_t bits, Psn number) {
    reinterpret_cast<Be32*>(&flags)->set(uint32_t{bits} << 24 | number.value());
  }

  void set_event_and_pad(bool is_solicited, size_t pad_bytes) {
    event_pad_version = static_cast<uint8_t>((is_solicited ? 0x80 : 0) | pad_bytes << 4);
  }
};

// The message header (METH), which says what message a write packet belongs to. An MSN is a message
// sequence number.
struct Meth {
  // This is the receive queue MSN (RQMSN), which numbers the messages that take a receive from 1.
  // A READ, an atomic and their responses have the read number here, and other messages have 0.
  Be16 receive_msn;
  // This numbers all of the QP's messages from 1.
  Be16 msn;
};

// The timestamp header (TSETH). The responder echoes the timestamp, from which the requester
// measures the round trip.
struct Tseth {
  static constexpr uint16_t kCarriesTimestamp = 1;
  static constexpr int kTickShift = 7;  // One tick is 128 ns.

  Be16 timestamp;
  Be16 resolution_and_type;

  // Whether the sender's ticks have a length of its own choice instead of 128 ns.
  bool private_resolution() const { return (resolution_and_type.get() & 0x8000) != 0; }
  uint8_t type() const { return resolution_and_type.get() & 0xF; }
  // Returns the value for the responder to echo, which is 0 if the header has no timestamp.
  uint16_t echo() const { return type() == kCarriesTimestamp ? timestamp.get() : 0; }
  void stamp(int64_t nanoseconds) {
    timestamp.set(static_cast<uint16_t>(nanoseconds >> kTickShift));
    resolution_and_type.set(kCarriesTimestamp);
  }
};

// The RDMA header (RETH). Unlike in RoCE, every packet of a write has one, so that packets can be
// placed in any order. In a SEND or a response, `address` is the payload's offset in the message.
// A response's `key` is 0, or the Syndrome with which it is denied. A SEND's `key` has a byte of
// flags, and then the PSN of a transport ACK for the opposite direction.
struct Reth {
  static constexpr uint32_t kSendHasAck = 1 << 24;

  void set_ack(Psn psn) { key.set(kSendHasAck | psn.value()); }
  std::optional<Psn> ack() const {
    return (key.get() & kSendHasAck) != 0 ? std::optional(Psn(key.get())) : std::nullopt;
  }
  bool has_unknown_send_flags() const { return key.get() >= 2 * kSendHasAck; }

  Be64 address;  // This is the address of this packet's payload, not of the whole message.
  // This is the rkey.
  Be32 key;
  Be32 message_length;
};

// The headers between the BTH and any immediate, in the writes that this implementation sends.
struct WriteHeaders {
  Meth meth;
  Tseth tseth;
  Reth reth;
};

// The immediate data is opaque: verbs passes it in and out in network byte order.
struct ImmDt {
  Be32 value;
};

// An atomic works on this many bytes, which must be aligned to their size.
constexpr uint32_t kAtomicSize = 8;

struct AtomicOperands {
  Be64 swap_or_add;
  Be64 compare;
};

// The datagram header (DETH), as in InfiniBand.
struct Deth {
  Be32 q_key;
  uint8_t reserved;
  Be24 source_qp;
};

enum class Syndrome : uint8_t {
  kAck = 0x1F,
  kInvalidRequest = 0x61,
  kAccessError = 0x62,
  kOperationalError = 0x63,
};

// The acknowledgement header (AETH), which completes messages or reports a fatal error.
struct Aeth {
  Syndrome syndrome;
  // This counts the messages that the responder has completed.
  Be24 msn;

  // RC's ACKs have the syndromes 0 to 0x1F, whose low five bits are a credit count.
  bool is_ack() const { return syndrome <= Syndrome::kAck; }
};

// A responder's advice, in a SACK, about the EV that the SACK echoes. kSkipOnce reports an ECN
// mark, and the requester then uses the EV less often. kAlwaysSkip reports the EV as bad, and the
// requester then stops using the EV until probes show that it works.
enum class PathMark : uint8_t { kNone = 0, kSkipOnce = 1, kAlwaysSkip = 2 };

// The SACK header (SETH). The header holds the cumulative acknowledgement (cack_psn), up to which
// every packet has arrived, and a bitmap of 64 PSNs. It also describes the "trigger", the packet or
// probe whose arrival caused the SACK.
struct Seth {
  static constexpr uint8_t kProbeResponse = 0x02;

  uint8_t reserved0;
  uint8_t flags;
  // This is the trigger's PSN minus cack_psn or, if answers_probe() is true, the probe's id.
  Be16 trigger;
  // This echoes the trigger's EV.
  Be32 entropy;
  Be16 requester_qp;
  Be16 responder_qp;
  uint8_t reserved1;
  Be24 cumulative;
  uint8_t cc_type_and_flags;
  // With dynamic MPR, this is the responder's current MPR. Otherwise it is 0.
  uint8_t mpr;
  // The bitmap starts at cack_psn plus this signed offset, which sack_offset() returns.
  Be16 bitmap_offset;
  // Bit n, counted from the least significant, is set if the nth PSN from the start has arrived.
  Be64 bitmap;

  PathMark mark() const { return PathMark{static_cast<uint8_t>((flags >> 5) & 3)}; }
  bool answers_probe() const { return (flags & kProbeResponse) != 0; }
  Psn cack_psn() const { return Psn(cumulative.get()); }
  int16_t trigger_offset() const { return static_cast<int16_t>(trigger.get()); }
  int16_t sack_offset() const { return static_cast<int16_t>(bitmap_offset.get()); }

  void set_flags(PathMark path_mark, bool probe_response) {
    flags = static_cast<uint8_t>(static_cast<uint8_t>(path_mark) << 5 |
                                 (probe_response ? kProbeResponse : 0));
  }
};

// The feedback for congestion control that follows the SETH in a SACK.
struct CcState {
  // This echoes the trigger's TSETH timestamp. This implementation adds the time that the trigger
  // spent in the responder, so that the measured round trip leaves that time out.
  Be16 timestamp;
  // This counts the packets that have arrived beyond the cumulative acknowledgement.
  Be16 out_of_order;
  uint8_t restore_and_penalty;
  // This is the sum of nominal_size() over the packets received, divided by 256 and rounded up. It
  // only grows, until it wraps, so the requester can tell an old SACK from a newer one.
  Be24 received_units;

  uint16_t out_of_order_count() const { return out_of_order.get() & 0x7FFF; }
  // A slow responder shrinks the requester's congestion window with a penalty, in 128ths of the
  // acknowledged bytes. restore_window() lets the requester return to its earlier window.
  bool restore_window() const { return (restore_and_penalty & 0x80) != 0; }
  uint8_t window_penalty() const { return restore_and_penalty & 0x7F; }
};

struct Sack {
  Seth seth;
  CcState cc;
};

// After a trim, the requester resends the packet. The next four reasons mean that the responder
// could not take the packet now, so the requester also backs off. kUnexpectedEvent means that the
// responder's QP has failed, and ends the requester's QP too.
enum class NackReason : uint8_t {
  kTrimmed = 0x01,
  kTrimmedLastHop = 0x02,
  kNoBitmap = 0x06,
  kNoPacketBuffer = 0x07,
  kNoResource = 0x0A,
  kOutOfWindow = 0x0B,
  kUnexpectedEvent = 0x19,
};

// The NACK header (NETH), which reports one packet that was trimmed by a switch or that the
// responder could not accept.
struct Neth {
  // This value of `cc_type_and_flags` says that `timestamp` echoes the packet's TSETH timestamp.
  static constexpr uint8_t kTimestampCcType = 2 << 4;

  Be16 reserved0;
  NackReason reason;
  uint8_t vendor_info;
  Be32 entropy;
  Be16 requester_qp;
  Be16 responder_qp;
  uint8_t reserved1;
  Be24 sequence;
  uint8_t cc_type_and_flags;
  uint8_t reserved2;
  Be16 timestamp;

  Psn psn() const { return Psn(sequence.get()); }
  // In an RNR NAK, `reason` is RC's syndrome, whose low five bits are the code of the RNR timer.
  static NackReason rnr_reason(uint8_t timer) { return static_cast<NackReason>(0x20 | timer); }
  uint8_t rnr_timer() const { return static_cast<uint8_t>(reason) & 0x1F; }
};

// The probe header (PETH). A reliability probe asks the peer QP for a SACK, which returns
// `probe_id` in Seth::trigger.
struct Peth {
  Be24 reserved0;
  uint8_t vendor_info;
  Be16 probe_id;
  Be16 reserved1;
  Be16 requester_qp;
  Be16 responder_qp;
  Tseth time;
};

enum class EndpointOperation : uint8_t { kPortStatus = 0, kEvProbe = 1 };

// The endpoint request header (ERTH), which reports the state of the sender's ports or tests the EV
// on which the request travels. The BTH's PSN field carries a 16-bit id, which the response
// repeats.
struct Erth {
  uint8_t reserved0;
  uint8_t operation_bits;
  uint8_t reserved1;
  uint8_t vendor_info;
  // This mask has a bit set for each of the sender's ports that is up. The config key
  // `first_port_bit` says whether plane 0 is bit 0 or bit 1.
  Be32 port_status;
  Be32 reserved2;
  Tseth time;

  EndpointOperation operation() const {
    return EndpointOperation{static_cast<uint8_t>(operation_bits & 3)};
  }
};

// The endpoint response header (EETH). `timestamp` echoes that of the request.
struct Eeth {
  uint8_t reserved0;
  // The operation is in bits 2 and 3 here, but in bits 0 and 1 of a request.
  uint8_t operation_bits;
  std::array<uint8_t, 26> reserved1;
  Be16 timestamp;
  std::array<uint8_t, 6> reserved2;

  EndpointOperation operation() const {
    return EndpointOperation{static_cast<uint8_t>((operation_bits >> 2) & 3)};
  }
  void set_operation(EndpointOperation value) {
    operation_bits = static_cast<uint8_t>(static_cast<uint8_t>(value) << 2);
  }
};

static_assert(sizeof(Bth) == 12 && sizeof(Meth) == 4 && sizeof(Tseth) == 4 && sizeof(Reth) == 16 &&
              sizeof(ImmDt) == 4 && sizeof(Aeth) == 4 && sizeof(Seth) == 28 && sizeof(Sack) == 36 &&
              sizeof(Neth) == 20 && sizeof(Peth) == 16 && sizeof(Erth) == 16 &&
              sizeof(Eeth) == 36 && sizeof(AtomicOperands) == 16 && sizeof(Deth) == 8);

}  // namespace mrc::wire
