// What a modelled switch does to a frame, apart from queueing it: routing, ECN marking, and
// trimming (cutting a packet down to its headers).
//
// A destination in the fabric's SRv6 block is routed by its micro-segment IDs (uSIDs; see
// topology/clos.hpp). Any other destination is routed by the pod, T0 and port numbers with which a
// host's address ends, and the packet's EV (its UDP source port and flow label) chooses among the
// uplinks.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fabric/fabric.hpp"
#include "wire/frame.hpp"

namespace mrc::fabric {

// A uSID has a role, which says what kind of thing it names, and an index. A uSID with this role is
// an adjacency (uA): the switch sends the packet out of the port with that index. The downlinks are
// numbered first, and then the uplinks. Our own paths never use this role, so path::Usid::Role
// lacks it; only an address that a controller lists can have it.
constexpr auto kAdjacencyRole = static_cast<path::Usid::Role>(7);

// The port by which a packet leaves a switch: a cable, and the direction along it.
struct Egress {
  Cable cable;
  // This is set if the packet travels towards the hosts.
  bool downwards;
  // This is set if an ECMP hash chose the uplink, so that any other uplink would also do.
  bool has_alternatives = false;
};

// Returns the frame's IPv6 header, or null if it has none. The modelled fabric carries only IPv6.
wire::Ipv6Header* ipv6_header_of(const wire::Frame& frame);

// Returns the port by which switch `at` sends a packet on. The call changes `header`: it lowers the
// hop limit and removes the switch's own uSID. `header` must lie in the packet, and `size` counts
// the bytes from its start to the packet's end. Returns nothing if the switch must drop the packet,
// because the hop limit has run out, there is no route, or the uSIDs end here.
std::optional<Egress> forward(const Fabric& fabric, Node at, wire::Ipv6Header& header, size_t size);

// Returns the hosts and switches that a packet with this SRv6 destination passes, starting with
// the sender's port. If the last entry is a switch, that switch drops the packet. For any other
// address, the result is the one path that a packet with no entropy would take.
std::vector<Node> trace(const Fabric& fabric, Node sender, const wire::IpAddress& destination);

// Sets the ECN field to CE, unless the packet is not ECN-capable. Returns whether that changed the
// field.
bool mark_congested(wire::Ipv6Header& header);
// Cuts the frame down to its first 160 bytes, which hold all its headers, and gives it `dscp`,
// which marks it as trimmed. `header` must be the frame's ipv6_header_of().
void trim(wire::Frame& frame, wire::Ipv6Header& header, uint8_t dscp);

}  // namespace mrc::fabric
