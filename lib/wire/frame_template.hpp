// The headers that all packets of a QP share, built once so that FrameWriter need only copy and
// patch them.
//
// MRC sprays a QP's packets over many paths, so the addressing has three parts: the Route is fixed
// for the QP, the Link depends on the plane (a port and the network behind it), and the PathBits
// change with each packet. Under SRv6 an outer IPv6 header names the path: its destination, the
// "carrier", is a prefix followed by one 16-bit micro-segment ID (uSID) for each hop. A segment
// routing header (SRH) may follow the outer header.
#pragma once

#include <array>
#include <cstring>
#include <optional>

#include "wire/packet.hpp"

namespace mrc::wire {

enum class Encapsulation : uint8_t { kNone, kSrv6, kSrv6WithSrh };

// The header fields that differ between two paths to one peer. `carrier` (the outer destination)
// and `segment` (the SRH's only segment) are used only under SRv6. FrameWriter ORs them into the
// Route's fields of the same names, so they need hold only the bits that the Route lacks.
struct PathBits {
  Entropy entropy;
  IpAddress carrier{};
  IpAddress segment{};
};

// The header fields that all packets to one peer QP share.
struct Route {
  IpAddress source{};
  IpAddress destination{};
  Encapsulation encapsulation = Encapsulation::kNone;
  // Under SRv6, this holds the bits of the outer destination that all paths to the peer share.
  IpAddress carrier{};
  // With an SRH, this holds the shared bits of the SRH's only segment.
  IpAddress segment{};
  // This is 1 if `segment` continues a path that is too long for `carrier`. It is 0 if `segment` is
  // only a record of `carrier`, whose uSIDs the switches remove on the way.
  uint8_t segments_left = 0;
  uint8_t hop_limit = 64;
  uint16_t udp_port = kMrcUdpPort;
  uint16_t p_key = 0xFFFF;
  uint32_t destination_qp = 0;
};

// The layer 2 addressing of one plane.
struct Link {
  MacAddress destination = MacAddress::broadcast();
  MacAddress source{};
  uint16_t vlan = 0;  // 0 means untagged.
};

// The bytes before the outermost IP header, of which `size` count.
struct alignas(32) LinkHeader {
  std::array<uint8_t, sizeof(EthernetHeader) + sizeof(VlanTag)> bytes;
  size_t size;
};

// The bytes from the outermost IP header through the BTH, built once per QP.
class FrameTemplate {
 public:
  explicit FrameTemplate(const Route& route);

  // Returns the size of the largest IP packet that carries `payload` bytes, which is a write with
  // every optional header. A port's MTU must allow this size. `ipv4` describes the inner IP header,
  // since an outer header is always IPv6.
  static constexpr size_t packet_size(Encapsulation encapsulation, bool ipv4, size_t payload) {
    return outer_size(encapsulation) + (ipv4 ? sizeof(Ipv4Header) : sizeof(Ipv6Header)) +
           sizeof(UdpHeader) + sizeof(Bth) + sizeof(Meth) + sizeof(Tseth) + sizeof(Reth) +
           sizeof(ImmDt) + payload + kIcrcSize;
  }

  // Writes the Ethernet header and any VLAN tag, and returns their size.
  size_t write_link(uint8_t* frame, const Link& link) const {
    const bool is_ipv4 = ipv4_ && encapsulation_ == Encapsulation::kNone;
    const uint16_t ether_type = is_ipv4 ? kEtherTypeIpv4 : kEtherTypeIpv6;
    auto* ethernet = reinterpret_cast<EthernetHeader*>(frame);
    ethernet->destination = link.destination;
    ethernet->source = link.source;
    ethernet->ether_type.set(link.vlan == 0 ? ether_type : kEtherTypeVlan);
    if (link.vlan == 0) return sizeof(EthernetHeader);
    auto* tag = reinterpret_cast<VlanTag*>(ethernet + 1);
    tag->control.set(link.vlan);
    tag->ether_type.set(ether_type);
    return sizeof(EthernetHeader) + sizeof(VlanTag);
  }
  static size_t write_link(uint8_t* frame, const LinkHeader& link) {
    std::memcpy(frame, link.bytes.data(), link.bytes.size());
    return link.size;
  }

  // Fills in the traffic class and the lengths, for a FrameWriter that is given neither. That costs
  // nothing if they are the same as last time. `body_size` is as for FrameWriter.
  void fit(TrafficClass traffic_class, size_t body_size) {
    const auto fitting = static_cast<uint32_t>(body_size << 8 | traffic_class.bits);
    if (fitting == fitted_) [[likely]]
      return;
    fitted_ = fitting;
    covered_ = static_cast<uint16_t>(udp_offset_ - inner_offset_ + sizeof(UdpHeader) + sizeof(Bth) +
                                     padded(body_size));
    write_lengths(bytes_.data(), traffic_class, body_size);
  }

 private:
  friend class FrameWriter;

  // Fills in the traffic class and the lengths in a copy of `bytes_`.
  void write_lengths(uint8_t* headers, TrafficClass traffic_class, size_t body_size) const {
    const auto patch_ipv6 = [&](size_t offset, size_t packet_end) {
      auto& header = *reinterpret_cast<Ipv6Header*>(headers + offset);
      header.set_flow(traffic_class, 0);
      header.payload_length.set(static_cast<uint16_t>(packet_end - offset - sizeof header));
    };
    const size_t datagram = sizeof(UdpHeader) + sizeof(Bth) + padded(body_size) + kIcrcSize;
    const size_t end = udp_offset_ + datagram;
    reinterpret_cast<UdpHeader*>(headers + udp_offset_)
        ->length.set(static_cast<uint16_t>(datagram));
    if (encapsulation_ != Encapsulation::kNone) patch_ipv6(0, end);
    if (!ipv4_) return patch_ipv6(inner_offset_, end);
    auto& header = *reinterpret_cast<Ipv4Header*>(headers + inner_offset_);
    header.traffic_class = traffic_class;
    header.total_length.set(static_cast<uint16_t>(end - inner_offset_));
    header.checksum = {};
    header.checksum.set(header.complement_sum());
  }

  // Returns the bytes that SRv6 puts before the packet's own (inner) IP header.
  static constexpr size_t outer_size(Encapsulation encapsulation) {
    if (encapsulation == Encapsulation::kNone) return 0;
    const bool srh = encapsulation == Encapsulation::kSrv6WithSrh;
    return sizeof(Ipv6Header) + (srh ? sizeof(Srh) + sizeof(IpAddress) : 0);
  }

  alignas(32) std::array<uint8_t, 128> bytes_{};
  // These are the offsets in `bytes_` of the inner IP header and of the UDP header.
  uint8_t inner_offset_ = 0;
  uint8_t udp_offset_ = 0;
  // After fit(), the iCRC covers this many bytes.
  uint16_t covered_ = 0;
  // These are the arguments of the last fit(), with the body size above the traffic class.
  uint32_t fitted_ = UINT32_MAX;
  bool ipv4_;
  Encapsulation encapsulation_;
};

}  // namespace mrc::wire
