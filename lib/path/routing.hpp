#pragma once

#include <optional>
#include <vector>

#include "path/clos.hpp"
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

// A peer's outer address is the OR of two parts, so that one table of EVs serves every peer: the
// peer's own template, and the path's bits, without a Clos or within one.
wire::IpAddress carrier_of_peer(const Routing& routing, const wire::IpAddress& own,
                                const wire::IpAddress& peer);
wire::IpAddress carrier_bits_of_plane(const Routing& routing, Plane plane);
wire::PathBits planned_path(const Routing& routing, Reach reach, Plane plane, Uplinks uplinks);
Uplinks uplinks_in(wire::Entropy entropy);

const char* to_string(RoutingMode mode);

}  // namespace mrc::path
