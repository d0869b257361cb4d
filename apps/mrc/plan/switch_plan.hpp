// The switch configs that `mrc plan` writes. A SwitchPlan says what one switch must do, and one
// function for each format writes that down.
#pragma once

#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "mrc/plan_links.hpp"

namespace mrc::cli {

// A cabled port, with the static route that leads out of it.
struct SwitchPort {
  std::string interface;
  fabric::Node neighbour;
  std::string address;  // with its prefix length
  std::string route;    // the uSID block and the neighbour's uSID, a /48
  std::string next_hop;
};

struct SwitchPlan {
  fabric::Node node;
  // The switch's own uN SIDs, each a /48. A T1 of three tiers has two: the T0s below know it by its
  // index, and the T2s above by its pod.
  std::vector<std::string> sids;
  std::vector<SwitchPort> ports;
};

SwitchPlan plan_switch(const fabric::Fabric& fabric, fabric::Node node, SwitchFormat format,
                       const PortNames& names);

// A shell script of `ip` commands.
std::string linux_switch_script(const SwitchPlan& plan);
// An frr.conf. Its opening comments hold the commands for what FRR cannot set.
std::string frr_switch_config(const SwitchPlan& plan);
// Tables to merge into CONFIG_DB. `buffer_pool` names an egress pool that the switch already has.
std::string sonic_switch_config(const SwitchPlan& plan, const fabric::Queues& queues,
                                const std::string& buffer_pool);

}  // namespace mrc::cli
