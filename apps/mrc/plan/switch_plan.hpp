// The switch configs that `mrc plan` writes for an SRv6 fabric. A SwitchPlan says what one switch
// must do, and the last three functions write that down for Linux, for the FRR routing suite and
// for SONiC.
//
// A packet's outer IPv6 address lists its path as 16-bit micro-segment ids (uSIDs). A switch
// removes its own uSID, and a static route on the next uSID picks the port. T0, T1 and T2 are the
// tiers of switches, counted from the hosts.
#pragma once

#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "mrc/plan/links.hpp"

namespace mrc::cli {

// A cabled port, with the static route that leads out of it.
struct SwitchPort {
  // This is the port's name on the switch.
  std::string interface;
  fabric::Node neighbour;
  std::string address;  // The address includes its prefix length.
  std::string route;    // The route is a /48: the uSID block, then the neighbour's uSID.
  // The route's next hop is the neighbour's address on this cable.
  std::string next_hop;
};

struct SwitchPlan {
  fabric::Node node;
  // These are the switch's own SRv6 addresses (uN SIDs), each a /48. A T1 in a fabric of three
  // tiers has two: the T0s below know it by its index, and the T2s above know it by its pod.
  std::vector<std::string> sids;
  std::vector<SwitchPort> ports;
};

SwitchPlan plan_switch(const fabric::Fabric& fabric, fabric::Node node, SwitchFormat format,
                       const PortNames& names);

// Returns a shell script of `ip` commands.
std::string linux_switch_script(const SwitchPlan& plan);
// Returns an frr.conf. Its opening comments hold the commands for what FRR cannot set.
std::string frr_switch_config(const SwitchPlan& plan);
// Returns tables to merge into SONiC's CONFIG_DB. `buffer_pool` names an egress pool that the
// switch already has.
std::string sonic_switch_config(const SwitchPlan& plan, const fabric::Queues& queues,
                                const std::string& buffer_pool);

}  // namespace mrc::cli
