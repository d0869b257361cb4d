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
  // A generated profile has this many EVs, over all planes and not counting backups.
  uint32_t ev_count = 128;
  wire::EntropyOrder entropy_order = wire::EntropyOrder::kLabelHigh;
  // These are the widths in bits of a structured EV's fields, first hop first. The first hop takes
  // the EV's most significant bits.
  std::vector<uint8_t> hop_widths{10, 8, 4};
  // The uSID block is the first `usid_block_bits` bits of this address.
  wire::IpAddress usid_block{{0xFC, 0xBB, 0xBB, 0x00}};
  uint8_t usid_block_bits = 32;
  // If set, a segment routing header (SRH) keeps a copy of the outer destination. Each switch
  // removes its uSID from the original, so only the copy still shows the path on arrival.
  bool srh = false;

  // This is the shape of an SRv6 fabric. Without it, an SRv6 path names no switch, which suits only
  // hosts that are joined back to back.
  std::optional<Clos> clos;
  // If false, each QP keeps to one EV, as with RoCE.
  bool spray = true;

  wire::Encapsulation encapsulation() const {
    if (mode != RoutingMode::kSrv6) return wire::Encapsulation::kNone;
    return srh ? wire::Encapsulation::kSrv6WithSrh : wire::Encapsulation::kSrv6;
  }
};

// Returns the uSID at `index`, counted from the end of the uSID block. A uSID beyond the end of the
// address reads as 0.
Usid usid_in(const wire::IpAddress& address, const Routing& routing, size_t index = 0);
// Returns `address` with these uSIDs written behind the uSID block. Throws if they do not fit.
wire::IpAddress with_usids(wire::IpAddress address, const Routing& routing,
                           std::initializer_list<Usid> usids);

// A packet's outer destination is the OR of a part that depends on the peer and a part that depends
// on the EV, so that one table of EVs serves many peers. This function returns the peer's part: the
// block, the role in each hop's uSID, and the indexes that follow from where the two hosts are
// plugged in. `own` is this device's address.
wire::IpAddress carrier_of_peer(const Routing& routing, const wire::IpAddress& own,
                                const wire::IpAddress& peer);
// Returns the EV's part if `routing.clos` is empty. That part is just the plane's number.
wire::IpAddress carrier_bits_of_plane(const Routing& routing, Plane plane);
// Returns the EV's part in a Clos fabric, which is the plane and the uplinks, together with the
// matching flow label and UDP port.
wire::PathBits planned_path(const Routing& routing, Reach reach, Plane plane, Uplinks uplinks);
// In a Clos fabric the flow label and UDP source port repeat the path's uplinks. The switches
// remove the uSIDs on the way, so these fields are how the peer learns the path, to reply along it.
// entropy_of() puts the 16 bits of `t1` in the label and the T2's index in the port. uplinks_in()
// reads the two indexes back.
wire::Entropy entropy_of(Usid t1, uint16_t t2);
Uplinks uplinks_in(wire::Entropy entropy);
// Returns the complete path of a loop probe (see loop.hpp): to the T0 of the host at `own`, on
// through that T0's uplink `t1` if one is given, and back. No part for a peer needs to be ORed in.
wire::PathBits loop_path(const Routing& routing, const wire::IpAddress& own, Plane plane,
                         std::optional<uint16_t> t1);

const char* to_string(RoutingMode mode);

}  // namespace mrc::path
