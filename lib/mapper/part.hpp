// A part of the fabric that `mrc map` can find at fault: a switch, or a link. A T0 is the switch
// that a host's NIC plugs into, and a T1 is a switch of the tier above. The map's probes climb no
// higher than a T1, so a link joins either a NIC to a T0, or a T0 to a T1.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "mapper/survey.hpp"

namespace mrc::mapper {

struct Part {
  // This is the switch itself or, for a link, the lower end: a host's port or a T0.
  path::Node node;
  // If set, the part is the link on the uplink of `node` that has this index. A host's port has
  // only uplink 0. If not set, the part is the switch `node`.
  std::optional<uint32_t> uplink;

  // Returns a name such as "p0.t1.3" for a switch, or "p0.t0.2-t1.3" for a link.
  std::string name(const path::Topology& topology) const {
    return uplink ? topology.name(path::Cable{node, *uplink}) : node.name();
  }
  const char* kind() const {
    if (uplink) return node.tier == path::Tier::kHost ? "NIC-T0 link" : "T0-T1 link";
    return node.tier == path::Tier::kT0 ? "T0" : "T1";
  }

  // Returns the sort key. Parts sort by plane, then links before switches, and then from the lowest
  // tier up.
  auto rank() const { return std::tuple(node.plane, !uplink, node.tier, node.index, uplink); }
  bool operator<(const Part& other) const { return rank() < other.rank(); }
  bool operator==(const Part&) const = default;
};

// Returns the parts that the probes of `result`'s loop cross. (A loop probe climbs from a host to a
// switch, and returns the same way.) The parts are listed from the host up, so each switch follows
// the link that leads to it.
inline std::vector<Part> parts_on(const path::Topology& topology,
                                  const control::Survey::LoopResult& result) {
  const path::Node host{path::Tier::kHost, result.loop.plane, result.host};
  const path::Cable host_cable{.lower = host, .uplink = 0};
  const path::Node t0 = topology.upper_end(host_cable);
  const Part host_link{.node = host, .uplink = host_cable.uplink};
  const Part t0_switch{.node = t0};
  if (!result.loop.t1) return {host_link, t0_switch};

  const path::Cable t0_cable{.lower = t0, .uplink = *result.loop.t1};
  const Part t0_link{.node = t0, .uplink = t0_cable.uplink};
  const Part t1_switch{.node = topology.upper_end(t0_cable)};
  return {host_link, t0_switch, t0_link, t1_switch};
}

}  // namespace mrc::mapper
