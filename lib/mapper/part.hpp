// A part of the fabric that `mrc map` can find at fault: a switch, or the link from a node to the
// switch above it. A T0 is the switch that a host's NIC plugs into, and a T1 is a switch of the
// tier above.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "mapper/survey.hpp"

namespace mrc::mapper {

struct Part {
  path::Node node;
  std::optional<uint32_t> uplink;  // If set, the part is this uplink of `node`, not the node.

  std::string name(const path::Topology& plan) const {
    return uplink ? plan.name({node, *uplink}) : node.name();
  }
  const char* kind() const {
    if (uplink) return node.tier == path::Tier::kHost ? "NIC-T0 link" : "T0-T1 link";
    return node.tier == path::Tier::kT0 ? "T0" : "T1";
  }

  // Parts sort by plane, then links before switches, and then from the lowest tier up.
  auto rank() const { return std::tuple(node.plane, !uplink, node.tier, node.index, uplink); }
  bool operator<(const Part& other) const { return rank() < other.rank(); }
  bool operator==(const Part&) const = default;
};

// Returns the parts that a loop probe crosses, from the sender up, so each switch follows the link
// that leads to it.
inline std::vector<Part> parts_on(const path::Topology& plan,
                                  const control::Survey::LoopResult& sighting) {
  const path::Node host{path::Tier::kHost, sighting.loop.plane, sighting.host};
  const path::Node t0 = plan.upper_end({host, 0});
  if (!sighting.loop.t1) return {{host, 0}, {t0}};
  return {{host, 0}, {t0}, {t0, *sighting.loop.t1}, {plan.upper_end({t0, *sighting.loop.t1})}};
}

}  // namespace mrc::mapper
