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

 private:
  friend class FrameWriter;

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
  bool ipv4_;
  Encapsulation encapsulation_;
};

}  // namespace mrc::wire
