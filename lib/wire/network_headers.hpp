// The Ethernet, VLAN, IP, segment routing and UDP headers, as they are laid out on the wire. The
// structs need no alignment, so they can be overlaid on any bytes of a frame.
#pragma once

#include <array>
#include <bit>

#include "wire/address.hpp"
#include "wire/byte_order.hpp"

namespace mrc::wire {

constexpr uint16_t kEtherTypeIpv4 = 0x0800;
constexpr uint16_t kEtherTypeIpv6 = 0x86DD;
constexpr uint16_t kEtherTypeVlan = 0x8100;

constexpr uint8_t kProtocolIpv4 = 4;
constexpr uint8_t kProtocolUdp = 17;
constexpr uint8_t kProtocolIpv6 = 41;
constexpr uint8_t kProtocolRouting = 43;

// The two UDP destination ports differ in the order of their digits, and neither is a misprint:
// 4971 is the default that MRC's specification gives, and 4791 is RoCEv2's port.
constexpr uint16_t kMrcUdpPort = 4971;
constexpr uint16_t kRoceUdpPort = 4791;

enum class Ecn : uint8_t { kNotCapable = 0, kCapable = 2, kCongested = 3 };

// The IP header's byte that holds the DSCP (upper six bits) and the ECN field (lower two).
struct TrafficClass {
  uint8_t bits;

  static constexpr TrafficClass of(uint8_t dscp, Ecn ecn) {
    return {static_cast<uint8_t>(dscp << 2 | static_cast<uint8_t>(ecn))};
  }
  uint8_t dscp() const { return bits >> 2; }
  Ecn ecn() const { return Ecn{static_cast<uint8_t>(bits & 3)}; }
};

struct EthernetHeader {
  MacAddress destination;
  MacAddress source;
  Be16 ether_type;
};

struct VlanTag {
  // This holds the priority and the VLAN id.
  Be16 control;
  Be16 ether_type;

  uint16_t id() const { return control.get() & 0xFFF; }
};

struct Ipv4Header {
  static constexpr uint8_t kVersionWithoutOptions = 0x45;
  static constexpr uint16_t kDontFragment = 0x4000;

  uint8_t version_and_length;
  TrafficClass traffic_class;
  Be16 total_length;
  Be16 id;
  Be16 fragment;
  uint8_t ttl;
  uint8_t protocol;
  Be16 checksum;
  IpAddress::V4 source;
  IpAddress::V4 destination;

  bool is_fragment() const { return (fragment.get() & 0x3FFF) != 0; }

  // Computes the IPv4 header checksum. To check a received header, test that the result is 0. To
  // fill in a header, zero its checksum field and then store the result there.
  uint16_t complement_sum() const {
    uint32_t sum = 0;
    for (const Be16& word : std::bit_cast<std::array<Be16, 10>>(*this)) sum += word.get();
    sum = (sum & 0xFFFF) + (sum >> 16);
    return static_cast<uint16_t>(~(sum + (sum >> 16)));
  }
};

struct Ipv6Header {
  Be32 version_class_label;
  Be16 payload_length;
  uint8_t next_header;
  uint8_t hop_limit;
  IpAddress source;
  IpAddress destination;

  uint8_t version() const { return version_class_label.get() >> 28; }
  TrafficClass traffic_class() const {
    return {static_cast<uint8_t>(version_class_label.get() >> 20)};
  }
  uint32_t flow_label() const { return version_class_label.get() & 0xFFFFF; }
  void set_flow(TrafficClass traffic_class, uint32_t label) {
    version_class_label.set(6U << 28 | uint32_t{traffic_class.bits} << 20 | label);
  }
};

// The fixed part of a segment routing header (RFC 8754). Segments and TLVs follow.
struct Srh {
  static constexpr uint8_t kRoutingType = 4;

  uint8_t next_header;
  uint8_t extension_length;  // This counts units of 8 bytes, not including the first 8.
  uint8_t routing_type;
  uint8_t segments_left;
  uint8_t last_entry;
  uint8_t flags;
  Be16 tag;

  size_t size() const { return sizeof(Srh) + size_t{extension_length} * 8; }
  size_t segment_count() const { return size_t{last_entry} + 1; }
};

struct UdpHeader {
  Be16 source_port;
  Be16 destination_port;
  Be16 length;
  // MRC always sends 0, as RoCEv2 does, because the iCRC protects the packet.
  Be16 checksum;
};

static_assert(sizeof(EthernetHeader) == 14 && sizeof(VlanTag) == 4 && sizeof(Ipv4Header) == 20 &&
              sizeof(Ipv6Header) == 40 && sizeof(Srh) == 8 && sizeof(UdpHeader) == 8);

}  // namespace mrc::wire
