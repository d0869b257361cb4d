// How a fabric turns a packet's entropy value (EV) into a path, and the functions that build the
// addresses for SRv6. There are three modes. Under ECMP, switches hash the EV. With structured EVs,
// each switch reads its own bit field of the EV. Under SRv6, the outer IPv6 destination (the
// "carrier") lists the hops as 16-bit micro-segment IDs (uSIDs) behind a common prefix, the uSID
// block. topology/clos.hpp describes the uSIDs and the switch tiers T0 to T2.
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "topology/clos.hpp"
#include "wire/frame_template.hpp"

namespace mrc::path {

enum class RoutingMode : uint8_t { kEcmp, kStructured, kSrv6 };

struct Routing {
  RoutingMode mode = RoutingMode::kEcmp;
  uint32_t ev_count = 128;
  wire::EntropyOrder entropy_order = wire::EntropyOrder::kLabelHigh;
  // These are the widths in bits of a structured EV's fields, first hop first.
  std::vector<uint8_t> hop_widths{10, 8, 4};
  wire::IpAddress usid_block{{0xFC, 0xBB, 0xBB, 0x00}};
  uint8_t usid_block_bits = 32;
  // If set, a segment routing header keeps a copy of the outer destination, because switches
  // consume the original.
  bool srh = false;

  std::optional<Clos> clos;  // Without a Clos, SRv6 suits nodes that are joined back to back.
  bool spray = true;         // If false, each QP keeps to one EV, as with RoCE.

  wire::Encapsulation encapsulation() const {
    if (mode != RoutingMode::kSrv6) return wire::Encapsulation::kNone;
    return srh ? wire::Encapsulation::kSrv6WithSrh : wire::Encapsulation::kSrv6;
  }
};

// Returns the uSID at `index`, counted from the end of the uSID block. A uSID beyond the end of the
// address reads as 0.
Usid usid_in(const wire::IpAddress& address, const Routing& routing, size_t index = 0);
// Returns `address` with these uSIDs written behind the uSID block.
wire::IpAddress with_usids(wire::IpAddress address, const Routing& routing,
                           std::initializer_list<Usid> usids);

// A packet's outer destination is the OR of two parts, so that one table of EVs serves every peer.
// carrier_of_peer() gives the part that depends on the peer. The part that depends on the path
// comes from planned_path() in a Clos fabric, and otherwise from carrier_bits_of_plane().
wire::IpAddress carrier_of_peer(const Routing& routing, const wire::IpAddress& own,
                                const wire::IpAddress& peer);
wire::IpAddress carrier_bits_of_plane(const Routing& routing, Plane plane);
wire::PathBits planned_path(const Routing& routing, Reach reach, Plane plane, Uplinks uplinks);
// In a Clos fabric the entropy fields carry the path's uplinks. These two functions encode and
// decode them.
wire::Entropy entropy_of(Usid t1, uint16_t t2);
Uplinks uplinks_in(wire::Entropy entropy);
// Returns the complete path of a loop probe: to the node's own T0, on to a T1 if `t1` is given, and
// back.
wire::PathBits loop_path(const Routing& routing, const wire::IpAddress& own, Plane plane,
                         std::optional<uint16_t> t1);

const char* to_string(RoutingMode mode);

}  // namespace mrc::path
