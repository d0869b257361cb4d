// The headers that captures and tunnels put around a packet, as they are laid out on the wire. The
// device sends and accepts none of them, which is why they are not in lib/wire.
#pragma once

#include <array>
#include <cstdint>

#include "wire/byte_order.hpp"

namespace mrc::cli::encapsulation {

using wire::Be16;
using wire::Be24;
using wire::Be32;

// GRE and Geneve name their payload by an EtherType too.
constexpr uint16_t kEtherTypeErspan3 = 0x22EB;
constexpr uint16_t kEtherTypeEthernet = 0x6558;
constexpr uint16_t kEtherTypeMpls = 0x8847;
constexpr uint16_t kEtherTypeMplsMulticast = 0x8848;
constexpr uint16_t kEtherTypeServiceVlan = 0x88A8;
constexpr uint16_t kEtherTypeErspan = 0x88BE;  // Types I and II share this value.
constexpr uint16_t kEtherTypeVnTag = 0x8926;
constexpr uint16_t kEtherTypeETag = 0x893F;
constexpr uint16_t kEtherTypeMellanoxMirror = 0x8949;
constexpr uint16_t kEtherTypeOldQinQ = 0x9100;

constexpr uint8_t kProtocolHopByHop = 0;
constexpr uint8_t kProtocolFragment = 44;
constexpr uint8_t kProtocolGre = 47;
constexpr uint8_t kProtocolAuthentication = 51;
constexpr uint8_t kProtocolDestinationOptions = 60;
constexpr uint8_t kProtocolMpls = 137;
constexpr uint8_t kProtocolEthernet = 143;

constexpr uint16_t kUdpPortGre = 4754;
constexpr uint16_t kUdpPortVxlan = 4789;
constexpr uint16_t kUdpPortVxlanGpe = 4790;
constexpr uint16_t kUdpPortGeneve = 6081;
constexpr uint16_t kUdpPortMpls = 6635;
constexpr uint16_t kUdpPortLinuxVxlan = 8472;  // Linux uses this port unless it is told another.

// The "cooked" headers, which replace the link's own header in a capture on Linux's `any`.
struct Sll {
  Be16 packet_type;
  Be16 hardware_type;
  Be16 address_length;
  std::array<uint8_t, 8> address;
  Be16 protocol;
};

struct Sll2 {
  Be16 protocol;
  Be16 reserved;
  Be32 interface_index;
  Be16 hardware_type;
  uint8_t packet_type;
  uint8_t address_length;
  std::array<uint8_t, 8> address;
};

// In a cooked header this protocol, Linux's ETH_P_ALL, means that a whole Ethernet frame follows.
constexpr uint16_t kCookedEthernet = 3;

// The start of an IPv6 extension header. Every such header has at least these eight bytes.
struct IpExtension {
  uint8_t next_header;
  uint8_t length;
  // Only a fragment header has this field. It holds the offset and the "more fragments" bit.
  Be16 fragment;
  Be32 rest;
};

// One entry of an MPLS label stack (RFC 3032).
struct MplsLabel {
  Be32 bits;

  uint32_t label() const { return bits.get() >> 12; }
  bool is_last() const { return (bits.get() & 0x100) != 0; }
};

// The fixed part of a GRE header (RFC 2890). Each of the three flags adds a word, in this order.
struct Gre {
  static constexpr uint16_t kHasChecksum = 0x8000;
  static constexpr uint16_t kHasKey = 0x2000;
  static constexpr uint16_t kHasSequence = 0x1000;
  // Source routing and PPTP's version 1 have other layouts.
  static constexpr uint16_t kRoutingAndVersion = 0x4007;

  Be16 flags;
  Be16 protocol;

  bool has(uint16_t flag) const { return (flags.get() & flag) != 0; }
};

// The header of ERSPAN type II, which is also the start of type III's. Type I has no header.
struct Erspan {
  Be16 version_and_vlan;
  Be16 flags_and_session;
  Be32 index_or_timestamp;

  uint32_t type() const { return (version_and_vlan.get() >> 12) + 1; }
  uint32_t vlan() const { return version_and_vlan.get() & 0xFFF; }
  uint32_t truncated() const { return (flags_and_session.get() >> 10) & 1; }
  uint32_t session() const { return flags_and_session.get() & 0x3FF; }
};

// The last word of ERSPAN type III's header.
struct Erspan3Tail {
  static constexpr uint8_t kEthernetFrame = 0;
  static constexpr uint8_t kIpPacket = 2;

  Be16 security_group;
  Be16 flags;

  uint8_t frame_type() const { return (flags.get() >> 10) & 0x1F; }
  size_t subheader_size() const { return (flags.get() & 1) != 0 ? 8 : 0; }
};

// A Mellanox switch puts this many bytes of its own between GRE and a mirrored frame.
constexpr size_t kMellanoxMirrorSize = 22;

// The VXLAN header (RFC 7348). Only its Generic Protocol Extension (GPE) uses `next_protocol`.
struct Vxlan {
  static constexpr uint8_t kHasNextProtocol = 0x04;
  static constexpr uint8_t kIpv4 = 1;
  static constexpr uint8_t kIpv6 = 2;
  static constexpr uint8_t kEthernet = 3;

  uint8_t flags;
  Be16 reserved0;
  uint8_t next_protocol;
  Be24 vni;
  uint8_t reserved1;
};

// The fixed part of a Geneve header (RFC 8926). Options follow.
struct Geneve {
  uint8_t version_and_length;
  uint8_t flags;
  Be16 protocol;
  Be24 vni;
  uint8_t reserved;

  uint8_t version() const { return version_and_length >> 6; }
  size_t options_size() const { return (version_and_length & 0x3FU) * size_t{4}; }
};

static_assert(sizeof(Sll) == 16 && sizeof(Sll2) == 20 && sizeof(IpExtension) == 8 &&
              sizeof(Gre) == 4 && sizeof(Erspan) == 8 && sizeof(Erspan3Tail) == 4 &&
              sizeof(Vxlan) == 8 && sizeof(Geneve) == 8);

}  // namespace mrc::cli::encapsulation
