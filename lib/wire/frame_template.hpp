#pragma once

#include <array>
#include <optional>

#include "wire/packet.hpp"

namespace mrc::wire {

enum class Encapsulation : uint8_t { kNone, kSrv6, kSrv6WithSrh };

// What differs between two paths to one peer. The addresses count under SRv6 only, where they are
// ORed into those of the Route.
struct PathBits {
  Entropy entropy;
  IpAddress carrier{};
  IpAddress segment{};
};

// What all packets to one peer QP share.
struct Route {
  IpAddress source{};
  IpAddress destination{};
  Encapsulation encapsulation = Encapsulation::kNone;
  IpAddress carrier{};        // the outer destination: a block and uSIDs
  IpAddress segment{};        // the SRH's one segment
  uint8_t segments_left = 0;  // 1 if the segment extends the path, 0 if it is a copy
  uint8_t hop_limit = 64;
  uint16_t udp_port = kMrcUdpPort;
  uint16_t p_key = 0xFFFF;
  uint32_t destination_qp = 0;
};

// The layer 2 addressing of one plane.
struct Link {
  MacAddress destination = MacAddress::broadcast();
  MacAddress source{};
  uint16_t vlan = 0;  // 0 for untagged
};

// The bytes from the first IP header through the BTH, built once per QP.
class FrameTemplate {
 public:
  explicit FrameTemplate(const Route& route);

  // The size of the largest IP packet that carries `payload` bytes: what a port's MTU must allow.
  static constexpr size_t packet_size(Encapsulation encapsulation, bool ipv4, size_t payload) {
    return outer_size(encapsulation) + (ipv4 ? sizeof(Ipv4Header) : sizeof(Ipv6Header)) +
           sizeof(UdpHeader) + sizeof(Bth) + sizeof(Meth) + sizeof(Tseth) + sizeof(Reth) +
           sizeof(ImmDt) + payload + kIcrcSize;
  }

 private:
  friend class FrameWriter;

  static constexpr size_t outer_size(Encapsulation encapsulation) {
    if (encapsulation == Encapsulation::kNone) return 0;
    const bool srh = encapsulation == Encapsulation::kSrv6WithSrh;
    return sizeof(Ipv6Header) + (srh ? sizeof(Srh) + sizeof(IpAddress) : 0);
  }

  alignas(32) std::array<uint8_t, 128> bytes_{};
  uint8_t inner_offset_ = 0;
  uint8_t udp_offset_ = 0;
  bool ipv4_;
  Encapsulation encapsulation_;
};

}  // namespace mrc::wire
