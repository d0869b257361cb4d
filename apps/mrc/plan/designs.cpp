#include "mrc/plan/designs.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/checked_json.hpp"
#include "base/error.hpp"
#include "fabric/fabric.hpp"

namespace mrc::cli {
namespace {

constexpr double kSlowestPort = 25e9;

enum class Wiring : uint8_t { kClos, kRailOptimized, kRailOnly };

// One network without oversubscription, in which two switches may be joined by several links.
struct NetworkSize {
  uint32_t tiers;
  uint64_t switches;
  uint64_t links;
};

struct Design {
  std::string name;
  uint32_t planes;
  double port_speed;
  uint32_t radix;
  // This covers all planes. It is empty if three tiers are too few.
  std::optional<NetworkSize> size;
  // This is the fabric file of this design that has the fewest switches, if any file describes it.
  std::string file;
  uint64_t switches_in_file = 0;
};

uint64_t groups_of(uint64_t count, uint64_t per_group) {
  return (count + per_group - 1) / per_group;
}

// Each of the `rails` has T0s of its own.
std::optional<NetworkSize> size_network(uint64_t hosts, uint64_t radix, uint64_t rails) {
  if (hosts <= radix && rails == 1) return NetworkSize{1, 1, hosts};
  const uint64_t half = radix / 2;
  const uint64_t t0s = rails * groups_of(hosts / rails, half);
  const uint64_t uplinks = groups_of(hosts, t0s);
  // Every upper switch has the same number of links to each switch below it.
  const auto above = [&](uint64_t lower, uint64_t uplinks_each) {
    return groups_of(uplinks_each, radix / lower);
  };
  if (t0s <= radix) return NetworkSize{2, t0s + above(t0s, uplinks), hosts + t0s * uplinks};
  const uint64_t pods = groups_of(t0s, half);
  if (pods > radix) return std::nullopt;
  const uint64_t t1s = pods * uplinks;
  const uint64_t t1_uplinks = groups_of(t0s, pods);
  return NetworkSize{3, t0s + t1s + uplinks * above(pods, t1_uplinks),
                     hosts + t0s * uplinks + t1s * t1_uplinks};
}

// A fabric file has one link between two switches, so narrow T0s can make for fewer switches.
void find_file(Design& design, const Requirements& needs, Wiring wiring) {
  constexpr std::array kKindOfTiers{"one-tier", "two-tier", "three-tier"};
  const uint32_t tiers = design.size->tiers;
  const std::string head = fmt::format(
      "[fabric]\nkind = \"{}\"\nplanes = {}\nradix = {}\nhosts = {}\nspeed = \"{:g}G\"\n{}",
      wiring == Wiring::kClos       ? kKindOfTiers.at(tiers - 1)
      : wiring == Wiring::kRailOnly ? "rail-only"
                                    : "rail-optimized",
      design.planes, design.radix, needs.hosts, design.port_speed / 1e9,
      wiring == Wiring::kClos ? "" : fmt::format("rails = {}\n", needs.rails));
  for (uint32_t width = tiers == 1 ? 1 : design.radix / 2; width > 0; --width) {
    const std::string text =
        head + (tiers == 1 ? "" : fmt::format("hosts_per_t0 = {0}\nt1s = {0}\n", width));
    uint64_t switches = 0;
    try {
      switches = fabric::parse_fabric(text).switches();
    } catch (const Error&) {
      return;  // The hosts do not fit, and would not fit narrower T0s either.
    }
    if (!design.file.empty() && switches >= design.switches_in_file) continue;
    design.file = text;
    design.switches_in_file = switches;
  }
}

Design design_of(const Requirements& needs, Wiring wiring, uint32_t planes) {
  const double speed = needs.host_bandwidth / planes;
  // The margin keeps a quotient such as 51.2T / 100G from being rounded down.
  const double ports = std::floor(needs.switch_capacity / speed + 1e-6);
  Design design{.name = wiring == Wiring::kRailOnly        ? "rail-only"
                        : wiring == Wiring::kRailOptimized ? "rail-optimized"
                        : planes == 1                      ? "one plane"
                                                           : "multi-plane",
                .planes = planes,
                .port_speed = speed,
                .radix = static_cast<uint32_t>(std::min<double>(ports, path::Usid::kIndexes))};
  const uint32_t networks = wiring == Wiring::kRailOnly ? needs.rails : 1;
  design.size = size_network(needs.hosts / networks, design.radix,
                             wiring == Wiring::kRailOptimized ? needs.rails : 1);
  if (!design.size) return design;
  design.size->switches *= uint64_t{networks} * planes;
  design.size->links *= uint64_t{networks} * planes;
  find_file(design, needs, wiring);
  return design;
}

bool has_whole_servers(const Requirements& needs) {
  return needs.rails > 1 && needs.hosts > needs.rails && needs.hosts % needs.rails == 0;
}

std::vector<Design> designs_for(const Requirements& needs) {
  if (needs.switch_capacity < 2 * needs.host_bandwidth) {
    throw Error(EINVAL, "a switch of {:g}G cannot join two hosts of {:g}G; raise --switch-capacity",
                needs.switch_capacity / 1e9, needs.host_bandwidth / 1e9);
  }
  std::vector<Design> designs;
  for (const Wiring wiring : {Wiring::kClos, Wiring::kRailOptimized, Wiring::kRailOnly}) {
    if (wiring != Wiring::kClos && !has_whole_servers(needs)) break;
    for (uint32_t planes = 1; planes <= path::kMaxPlanes; planes *= 2) {
      if (planes == 1 || needs.host_bandwidth / planes >= kSlowestPort)
        designs.push_back(design_of(needs, wiring, planes));
    }
  }
  return designs;
}

OrderedJson to_document(const Design& design) {
  OrderedJson entry{{"design", design.name},
                    {"planes", design.planes},
                    {"port_gbps", design.port_speed / 1e9},
                    {"radix", design.radix},
                    {"fits", design.size.has_value()}};
  if (!design.size) return entry;
  entry["tiers"] = design.size->tiers;
  entry["switches"] = design.size->switches;
  entry["links"] = design.size->links;
  entry["hops"] = 2 * design.size->tiers - 1;
  entry["lost_with_nic_link"] = 1.0 / design.planes;
  if (design.file.empty()) return entry;
  entry["switches_in_file"] = design.switches_in_file;
  entry["file"] = design.file;
  return entry;
}

}  // namespace

void print_designs(const Requirements& needs, bool json) {
  const std::vector<Design> designs = designs_for(needs);
  if (json) {
    OrderedJson list = OrderedJson::array();
    for (const Design& design : designs) list.push_back(to_document(design));
    return fmt::print("{}\n", OrderedJson{{"designs", list}}.dump(2));
  }
  fmt::print("{} NICs of {:g}G, on switches of {:g}T, with no oversubscription\n\n", needs.hosts,
             needs.host_bandwidth / 1e9, needs.switch_capacity / 1e12);
  constexpr const char* kRow = "{:15} {:>9} {:>6} {:>6} {:>9} {:>10} {:>5} {:>9} {:>10}\n";
  fmt::print(kRow, "Design", "Ports", "Radix", "Tiers", "Switches", "Links", "Hops", "One link",
             "In a file");
  for (const Design& design : designs) {
    const std::string ports = fmt::format("{} x {:g}G", design.planes, design.port_speed / 1e9);
    if (!design.size) {
      fmt::print("{:15} {:>9} {:>6}  needs more than three tiers\n", design.name, ports,
                 design.radix);
      continue;
    }
    fmt::print(kRow, design.name, ports, design.radix, design.size->tiers, design.size->switches,
               design.size->links, 2 * design.size->tiers - 1,
               fmt::format("{:g}%", 100.0 / design.planes),
               design.file.empty() ? "-" : std::to_string(design.switches_in_file));
  }
  fmt::print(
      "\nHops counts the switches on the longest path. One link is the share of a NIC's bandwidth\n"
      "that one failed link takes. Switches allows parallel links between two switches. A fabric\n"
      "file does not, so the last column has its switches, and --json has its text.\n"
      "Check that your switch can be split into Radix ports.\n");
  if (has_whole_servers(needs)) {
    fmt::print("A server has {} NICs. In rail-only, only the server itself joins its rails.\n",
               needs.rails);
  } else {
    fmt::print("The rail designs need two or more whole servers of --rails NICs, which is {}.\n",
               needs.rails);
  }
}

}  // namespace mrc::cli
