// The CONFIG_DB tables for a SONiC switch. They give each port the two queues of the switch model.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <string>

#include "base/checked_json.hpp"
#include "mrc/plan/switch_plan.hpp"

namespace mrc::cli {
namespace {

// SONiC takes only strings as values, numbers included.
using ConfigDb = OrderedJson;

// Each traffic class uses the queue of the same number. SONiC's stock templates keep 3 and 4 for
// lossless traffic.
constexpr const char* kDataClass = "0";
constexpr const char* kControlClass = "6";
// No DSCP maps to this class, so that only a packet that was just trimmed has its DSCP rewritten.
constexpr const char* kJustTrimmedClass = "5";

bool faces_host(const SwitchPort& port) { return port.neighbour.tier == fabric::Tier::kHost; }

std::string queue_key(const SwitchPort& port, const char* queue) {
  return fmt::format("{}|{}", port.interface, queue);
}

void add_forwarding(ConfigDb& tables, const SwitchPlan& plan) {
  for (size_t i = 0; i < plan.sids.size(); ++i) {
    const std::string locator = fmt::format("MRC{}", i);
    // orchagent looks the SID up by a prefix of block_len + node_len + func_len bits. With the
    // default func_len of 16 it would miss our /48.
    tables["SRV6_MY_LOCATORS"][locator] = {{"prefix", plan.sids[i]}, {"func_len", "0"}};
    tables["SRV6_MY_SIDS"][fmt::format("{}|{}/48", locator, plan.sids[i])] = {
        {"action", "uN"}, {"decap_dscp_mode", "pipe"}};
  }
  for (const SwitchPort& port : plan.ports) {
    tables["PORT"][port.interface] = {
        {"admin_status", "up"}, {"mtu", "9100"}, {"description", port.neighbour.name()}};
    tables["INTERFACE"][port.interface] = ConfigDb::object();
    tables["INTERFACE"][fmt::format("{}|{}", port.interface, port.address)] = ConfigDb::object();
    // A uSID means something only to this switch, so BGP must not pass the route on.
    tables["STATIC_ROUTE"][fmt::format("default|{}/48", port.route)] = {
        {"nexthop", port.next_hop}, {"ifname", port.interface}, {"advertise", "false"}};
  }
}

// Acknowledgements and trimmed packets get the strict-priority queue. Every other DSCP counts as
// data, because a QP may choose its own DSCP.
void add_classes(ConfigDb& tables, const SwitchPlan& plan) {
  const transport::Settings hosts;
  for (unsigned dscp = 0; dscp < 64; ++dscp) {
    const bool control = dscp == hosts.dscp_control || dscp == hosts.dialect.dscp_trimmed ||
                         dscp == hosts.dialect.dscp_trimmed_last_hop;
    tables["DSCP_TO_TC_MAP"]["MRC"][std::to_string(dscp)] = control ? kControlClass : kDataClass;
  }
  for (unsigned number = 0; number < 8; ++number)
    tables["TC_TO_QUEUE_MAP"]["MRC"][std::to_string(number)] = std::to_string(number);
  tables["SCHEDULER"]["MRC_DATA"] = {{"type", "DWRR"}, {"weight", "14"}};
  tables["SCHEDULER"]["MRC_CONTROL"] = {{"type", "STRICT"}};
  for (const SwitchPort& port : plan.ports) {
    tables["PORT_QOS_MAP"][port.interface] = {{"dscp_to_tc_map", "MRC"},
                                              {"tc_to_queue_map", "MRC"}};
    tables["QUEUE"][queue_key(port, kDataClass)]["scheduler"] = "MRC_DATA";
    tables["QUEUE"][queue_key(port, kControlClass)]["scheduler"] = "MRC_CONTROL";
  }
}

void add_marking(ConfigDb& tables, const SwitchPlan& plan, const fabric::Queues& queues) {
  ConfigDb profile{{"ecn", "ecn_all"}};
  for (const char* colour : {"green", "yellow", "red"}) {
    profile[fmt::format("wred_{}_enable", colour)] = "true";
    profile[fmt::format("{}_min_threshold", colour)] = std::to_string(queues.ecn_from);
    profile[fmt::format("{}_max_threshold", colour)] = std::to_string(queues.ecn_to);
    profile[fmt::format("{}_drop_probability", colour)] = "100";
  }
  tables["WRED_PROFILE"]["MRC_ECN"] = profile;
  for (const SwitchPort& port : plan.ports) {
    if (!faces_host(port) || queues.last_hop_ecn)
      tables["QUEUE"][queue_key(port, kDataClass)]["wred_profile"] = "MRC_ECN";
  }
}

// A T0 gives a packet a different DSCP when it trims the packet on a host's port. That DSCP tells
// the sender that no other path would have helped. SONiC takes a DSCP per port only from a map of
// traffic classes.
void add_trimmed_dscps(ConfigDb& tables, const SwitchPlan& plan) {
  const wire::Dialect dialect;
  if (plan.node.tier != fabric::Tier::kT0) {
    tables["SWITCH_TRIMMING"]["GLOBAL"]["dscp_value"] = std::to_string(dialect.dscp_trimmed);
    return;
  }
  tables["SWITCH_TRIMMING"]["GLOBAL"]["dscp_value"] = "from-tc";
  tables["SWITCH_TRIMMING"]["GLOBAL"]["tc_value"] = kJustTrimmedClass;
  for (const SwitchPort& port : plan.ports) {
    const char* map = faces_host(port) ? "MRC_TRIMMED_LAST_HOP" : "MRC_TRIMMED";
    tables["TC_TO_DSCP_MAP"][map][kJustTrimmedClass] =
        std::to_string(faces_host(port) ? dialect.dscp_trimmed_last_hop : dialect.dscp_trimmed);
    tables["PORT_QOS_MAP"][port.interface]["tc_to_dscp_map"] = map;
  }
}

void add_trimming(ConfigDb& tables, const SwitchPlan& plan, const std::string& buffer_pool) {
  tables["SWITCH_TRIMMING"]["GLOBAL"] = {{"size", "256"}, {"queue_index", kControlClass}};
  add_trimmed_dscps(tables, plan);
  // A profile must have its pool's threshold mode, which is dynamic in the stock lossy pools. So
  // the queue's limit cannot be given in bytes: it is 2^dynamic_th of the pool's free space.
  tables["BUFFER_PROFILE"]["MRC_DATA"] = {{"pool", buffer_pool},
                                          {"size", "0"},
                                          {"dynamic_th", "-7"},
                                          {"packet_discard_action", "trim"}};
  for (const SwitchPort& port : plan.ports)
    tables["BUFFER_QUEUE"][queue_key(port, kDataClass)] = {{"profile", "MRC_DATA"}};
}

}  // namespace

std::string sonic_switch_config(const SwitchPlan& plan, const fabric::Queues& queues,
                                const std::string& buffer_pool) {
  ConfigDb tables;
  add_forwarding(tables, plan);
  add_classes(tables, plan);
  add_marking(tables, plan, queues);
  if (queues.trimming) add_trimming(tables, plan, buffer_pool);
  return tables.dump(2) + "\n";
}

}  // namespace mrc::cli
