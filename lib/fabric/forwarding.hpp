// What a switch does to a frame, apart from queueing it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fabric/fabric.hpp"
#include "wire/frame.hpp"

namespace mrc::fabric {

// A uA of this role sends a packet out of the port that its index names: downlinks, then uplinks.
constexpr auto kAdjacencyRole = static_cast<path::Usid::Role>(7);

struct Egress {
  Cable cable;
  bool downwards;
  // Where a hash chose the uplink, any other would do.
  bool has_alternatives = false;
};

// Null unless the frame is IPv6, which is all that a planned fabric carries.
wire::Ipv6Header* ipv6_header_of(const wire::Frame& frame);

// Consumes the switch's own uSID and lowers the hop limit. `header` starts a packet of `size`
// bytes. Nothing if it has no route, or ends here.
std::optional<Egress> forward(const Fabric& fabric, Node at, wire::Ipv6Header& header, size_t size);

// The nodes that a packet with that outer address passes, from the sender's port on. The last is a
// switch if it is dropped there.
std::vector<Node> trace(const Fabric& fabric, Node sender, const wire::IpAddress& destination);

void mark_congested(wire::Ipv6Header& header);
void trim(wire::Frame& frame, wire::Ipv6Header& header, uint8_t dscp);

}  // namespace mrc::fabric
