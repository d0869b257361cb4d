#include "mrc/plan/switch_plan.hpp"

#include <fmt/format.h>

namespace mrc::cli {

SwitchPlan plan_switch(const fabric::Fabric& fabric, fabric::Node node, SwitchFormat format,
                       const PortNames& names) {
  const fabric::Topology& topology = fabric.topology;
  const auto prefix_of = [&](path::Usid usid) {
    return path::with_usids(fabric.routing.usid_block, fabric.routing, {usid}).to_string();
  };
  SwitchPlan plan{node, {prefix_of(topology.usid(node))}, {}};
  if (node.tier == fabric::Tier::kT1 && topology.clos.t2s > 0)
    plan.sids.push_back(prefix_of(topology.usid_from_above(node)));

  const uint32_t downlinks = topology.downlinks(node.tier);
  for (uint32_t port = 0; port < downlinks; ++port) {
    const auto cable = topology.below(node, port);
    if (!cable) continue;
    const LinkAddresses link = link_addresses(*cable, format);
    plan.ports.push_back({names.of(port), cable->lower,
                          fmt::format("{}/{}", link.upper.to_string(), link.prefix_length),
                          prefix_of(topology.usid_from_above(cable->lower)),
                          link.lower.to_string()});
  }
  for (uint32_t uplink = 0; uplink < topology.uplinks(node.tier); ++uplink) {
    const fabric::Node upper = topology.upper_end({node, uplink});
    const LinkAddresses link = link_addresses({node, uplink}, format);
    plan.ports.push_back({names.of(downlinks + uplink), upper,
                          fmt::format("{}/{}", link.lower.to_string(), link.prefix_length),
                          prefix_of(topology.usid(upper)), link.upper.to_string()});
  }
  return plan;
}

}  // namespace mrc::cli
