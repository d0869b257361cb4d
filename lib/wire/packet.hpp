// Parses a received frame into a Packet, a set of pointers to the frame's headers. Nothing is
// copied, so a Packet is valid only as long as the frame's buffer.
//
// A congested switch may trim a packet instead of dropping it: the switch cuts off the payload and
// forwards the headers under a special DSCP. A trimmed packet has no invariant CRC (iCRC), and its
// length fields cannot be trusted.
#pragma once

#include <span>

#include "wire/crc/crc32.hpp"
#include "wire/network_headers.hpp"
#include "wire/opcode_traits.hpp"

namespace mrc::wire {

// The UDP port and DSCPs on which a fabric's nodes and switches must agree. The parser needs them
// to recognise MRC packets and trimmed packets.
struct Dialect {
  uint16_t udp_port = kMrcUdpPort;
  // The parser accepts this destination port too. `mrc decode` sets it to RoCE's port, so that it
  // can read captures of MRC on either port. To accept only one port, as a device does, set both
  // fields to that port.
  uint16_t second_udp_port = kMrcUdpPort;
  // A switch gives a packet that it trims one of these two DSCPs. The second is used by the last
  // switch on the path, whose congestion the sender cannot avoid by choosing another path.
  uint8_t dscp_trimmed = 47;
  uint8_t dscp_trimmed_last_hop = 49;
};

// Says whether the flow label or the UDP source port is the upper half of an entropy value (EV)
// that is written as one 32-bit number, as in a SACK or a structured EV. Implementations may
// differ, so the config key `ev_high_half` chooses. With structured EVs, the order must match that
// of the switches. Two peers need not agree on the order in a SACK, because this implementation's
// requester matches a SACK to its packet by PSN or probe id, and ignores the echoed EV.
enum class EntropyOrder : uint8_t { kLabelHigh, kPortHigh };

// The header fields that carry a packet's EV, which selects the packet's path.
struct Entropy {
  // An EV has 32 bits, of which the port takes 16, so only the low 16 of the IPv6 flow label's 20
  // bits are used. IPv4 has no flow label, and the field then reads as 0.
  uint16_t flow_label = 0;
  uint16_t source_port = 0;

  // split() takes an EV's 32-bit form apart, and joined() is its inverse.
  static Entropy split(uint32_t value, EntropyOrder order) {
    const auto high = static_cast<uint16_t>(value >> 16);
    const auto low = static_cast<uint16_t>(value);
    return order == EntropyOrder::kLabelHigh ? Entropy{high, low} : Entropy{low, high};
  }
  uint32_t joined(EntropyOrder order) const {
    return order == EntropyOrder::kLabelHigh ? uint32_t{flow_label} << 16 | source_port
                                             : uint32_t{source_port} << 16 | flow_label;
  }
};

// Says whether a switch trimmed the packet, and whether that was the last switch on the path.
enum class Trim : uint8_t { kNone, kInFabric, kLastHop };

// A view of a parsed frame. Headers that the frame lacks are null, and so are `reth` and
// `immediate` in a trimmed packet.
struct Packet {
  const EthernetHeader* ethernet = nullptr;
  const VlanTag* vlan = nullptr;
  // `outer` and `srh` are the SRv6 encapsulation. `ipv4` or `ipv6` is the packet's own IP header,
  // which lies inside any encapsulation.
  const Ipv6Header* outer = nullptr;
  const Srh* srh = nullptr;
  const Ipv4Header* ipv4 = nullptr;
  const Ipv6Header* ipv6 = nullptr;
  const UdpHeader* udp = nullptr;
  const Bth* bth = nullptr;
  const Meth* meth = nullptr;
  const Tseth* tseth = nullptr;
  const Reth* reth = nullptr;
  const ImmDt* immediate = nullptr;
  // A control packet has no payload. The padding is left out.
  std::span<const uint8_t> payload;
  // The iCRC covers the frame's bytes from `covered` up to `icrc`, which is null if the packet was
  // trimmed.
  const uint8_t* covered = nullptr;
  const uint8_t* icrc = nullptr;
  Trim trim = Trim::kNone;
  bool congested = false;  // Either IP header has the ECN mark CE.

  // Returns the header behind the BTH of a control packet or a datagram. The caller must choose
  // `Header` by the opcode (see transport_headers.hpp), and the packet must not be trimmed.
  template <typename Header>
  const Header& control() const {
    return *reinterpret_cast<const Header*>(bth + 1);
  }

  IpAddress source() const {
    return ipv6 != nullptr ? ipv6->source : IpAddress::from_v4(ipv4->source);
  }
  // Acts like a comparison with source(), whose copy compilers make a byte at a time.
  bool is_from(const IpAddress& address) const {
    return ipv6 != nullptr ? ipv6->source == address
                           : address.is_v4() && ipv4->source == address.v4();
  }
  IpAddress destination() const {
    return ipv6 != nullptr ? ipv6->destination : IpAddress::from_v4(ipv4->destination);
  }
  Entropy entropy() const {
    return {static_cast<uint16_t>(ipv6 != nullptr ? ipv6->flow_label() : 0),
            udp->source_port.get()};
  }
  // Whether the segment routing header still lists a segment to visit, which means that the packet
  // has not reached the end of its path.
  bool in_transit() const { return srh != nullptr && srh->segments_left != 0; }
  // Returns false if the iCRC is wrong, or is missing because the packet was trimmed.
  bool icrc_ok(Prefetch next = {}) const;
};

enum class ParseResult : uint8_t {
  kOk,
  kNotMrc,     // The frame belongs to another protocol.
  kTruncated,  // The frame is shorter than its headers say.
  kMalformed,  // The frame's headers contradict each other.
};

// Fills in `packet`, which must be newly constructed, as far as the frame is valid. After kOk every
// header that the opcode requires is present, except that a trimmed packet may end after its BTH.
// An unknown opcode also gives kOk. The iCRC is not checked: call Packet::icrc_ok() for that.
ParseResult parse(std::span<const uint8_t> frame, const Dialect& dialect, Packet& packet);

}  // namespace mrc::wire
