#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "topology/clos.hpp"
#include "wire/frame_template.hpp"

namespace mrc::path {

enum class RoutingMode : uint8_t { kEcmp, kStructured, kSrv6 };

// How entropy values steer packets in this fabric.
struct Routing {
  RoutingMode mode = RoutingMode::kEcmp;
  uint32_t ev_count = 128;
  wire::EntropyOrder entropy_order = wire::EntropyOrder::kLabelHigh;
  std::vector<uint8_t> hop_widths{10, 8, 4};  // of a structured EV, first hop first
  wire::IpAddress usid_block{{0xFC, 0xBB, 0xBB, 0x00}};
  uint8_t usid_block_bits = 32;
  bool srh = false;  // carry a copy of the outer destination, which switches consume

  std::optional<Clos> clos;  // without one, SRv6 suits nodes joined back to back
  bool spray = true;         // else each QP keeps to one EV, as with RoCE

  wire::Encapsulation encapsulation() const {
    if (mode != RoutingMode::kSrv6) return wire::Encapsulation::kNone;
    return srh ? wire::Encapsulation::kSrv6WithSrh : wire::Encapsulation::kSrv6;
  }
};

// Those behind the block. One past the address's end is 0.
Usid usid_in(const wire::IpAddress& address, const Routing& routing, size_t index = 0);
wire::IpAddress with_usids(wire::IpAddress address, const Routing& routing,
                           std::initializer_list<Usid> usids);

// A peer's outer address is the OR of two parts, so that one table of EVs serves every peer: the
// peer's own template, and the path's bits, without a Clos or within one.
wire::IpAddress carrier_of_peer(const Routing& routing, const wire::IpAddress& own,
                                const wire::IpAddress& peer);
wire::IpAddress carrier_bits_of_plane(const Routing& routing, Plane plane);
wire::PathBits planned_path(const Routing& routing, Reach reach, Plane plane, Uplinks uplinks);
wire::Entropy entropy_of(Usid t1, uint16_t t2);
Uplinks uplinks_in(wire::Entropy entropy);
// The whole way to the node's T0, or through that to a T1, and back.
wire::PathBits loop_path(const Routing& routing, const wire::IpAddress& own, Plane plane,
                         std::optional<uint16_t> t1);

const char* to_string(RoutingMode mode);

}  // namespace mrc::path
