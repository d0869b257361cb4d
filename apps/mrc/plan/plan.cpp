#include "mrc/plan/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/checked_json.hpp"
#include "base/error.hpp"
#include "common/output.hpp"
#include "fabric/forwarding.hpp"
#include "mrc/plan/host_config.hpp"
#include "mrc/plan/switch_plan.hpp"

namespace mrc::cli {
namespace {

using fabric::Tier;

constexpr std::array kSwitchTiers{Tier::kT0, Tier::kT1, Tier::kT2};

std::string grouped(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, ",");
  return digits;
}

void print_summary(const fabric::Fabric& fabric, bool json) {
  const fabric::Topology& topology = fabric.topology;
  const uint64_t planes = topology.planes;
  const uint64_t switches = fabric.switches();
  const bool fits_one_tier = topology.hosts <= topology.radix && switches > planes;
  const double nic_share = 1.0 / topology.planes;
  const double uplink_share = topology.clos.t1s > 0 ? nic_share / topology.clos.t1s : 0;
  const uint64_t paths = planes * topology.clos.paths(topology.clos.widest());
  if (json) {
    const OrderedJson summary{{"nics", topology.hosts},
                              {"planes", planes},
                              {"switches", switches},
                              {"t0s_per_plane", topology.count(Tier::kT0)},
                              {"t1s_per_plane", topology.count(Tier::kT1)},
                              {"t2s_per_plane", topology.count(Tier::kT2)},
                              {"links", topology.cables()},
                              {"optics", 2 * topology.cables()},
                              {"hops", topology.switches_on_longest_path()},
                              {"paths", paths},
                              {"lost_with_nic_link", nic_share},
                              {"lost_with_t0_uplink", uplink_share},
                              {"base_rtt_us", to_seconds(fabric.base_rtt()) * 1e6},
                              {"fits_one_tier", fits_one_tier}};
    return fmt::print("{}\n", summary.dump(2));
  }
  fmt::print("NICs       {}, each {} x {:g}G{}\n", grouped(topology.hosts), planes,
             fabric.bits_per_second / 1e9,
             topology.rails > 1 ? fmt::format(", {} to a server", topology.rails) : "");
  fmt::print("Switches   {} of {} ports; in each plane {} T0, {} T1 and {} T2\n", grouped(switches),
             topology.radix, grouped(topology.count(Tier::kT0)), grouped(topology.count(Tier::kT1)),
             grouped(topology.count(Tier::kT2)));
  fmt::print("Optics     {}, on {} links\n", grouped(2 * topology.cables()),
             grouped(topology.cables()));
  fmt::print("Hops       {} switches at most, on {} paths; base RTT {:.2f} us\n",
             topology.switches_on_longest_path(), grouped(paths),
             to_seconds(fabric.base_rtt()) * 1e6);
  fmt::print("One link   of a NIC takes {:.3g}% of its capacity", 100 * nic_share);
  if (uplink_share > 0)
    fmt::print("; of a T0, {:.3g}% of its uplinks in that plane and {:.3g}% over all planes",
               100.0 / topology.clos.t1s, 100 * uplink_share);
  fmt::print("\nAddresses  {} to {}, which end in POD:T0:PORT\n", topology.address(0).to_string(),
             topology.address(topology.hosts - 1).to_string());
  fmt::print("uSIDs      in {}/32, plus 0x400 per plane: T0 2000+, T1 4000+, host 6000+{}\n",
             fabric.routing.usid_block.to_string(),
             topology.clos.t2s > 0 ? ", T2 8000+, pod a000+" : "");
  if (fits_one_tier) {
    fmt::print(
        "Advice     the hosts fit on one switch in each plane; kind = \"one-tier\" needs only {}\n",
        planes);
  }
}

uint32_t checked_host(const fabric::Topology& topology, const char* flag,
                      const std::optional<uint32_t>& host) {
  if (!host) throw Error(EINVAL, "a path needs {} HOST", flag);
  if (*host >= topology.hosts)
    throw Error(EINVAL, "{}: there is no host {}; the fabric has 0 to {}", flag, *host,
                topology.hosts - 1);
  return *host;
}

fabric::Node switch_named(const fabric::Topology& topology, const std::string& name) {
  const auto node = fabric::Node::parse(name);
  if (!node || node->tier == Tier::kHost || !topology.has(*node)) {
    throw Error(EINVAL, "--switch: the fabric has no '{}'; its T0s are p0.t0.0 to p{}.t0.{}", name,
                topology.planes - 1, topology.count(Tier::kT0) - 1);
  }
  return *node;
}

// Returns the SRv6 outer address that a packet with the EV of --path would carry.
wire::IpAddress carrier_of_ev(const fabric::Fabric& fabric, const PlanOptions& options,
                              uint32_t from) {
  const fabric::Topology& topology = fabric.topology;
  char* end = nullptr;
  const uint64_t value = std::strtoull(options.path.c_str(), &end, 0);
  if (*end != 0 || value > UINT32_MAX) {
    throw Error(EINVAL,
                "--path: '{}' is neither an outer address nor an EV as `mrc decode` prints it",
                options.path);
  }
  const uint32_t to = checked_host(topology, "--to", options.to);
  const auto entropy =
      wire::Entropy::split(static_cast<uint32_t>(value), wire::EntropyOrder::kLabelHigh);
  const path::Routing routing = fabric.settings_of(from).routing;
  wire::IpAddress carrier =
      path::carrier_of_peer(routing, topology.address(from), topology.address(to));
  const wire::PathBits bits = path::planned_path(
      routing, path::reach_between(topology.location(from), topology.location(to)),
      path::Usid::of(entropy.flow_label).plane, path::uplinks_in(entropy));
  for (size_t i = 0; i < carrier.bytes.size(); ++i) carrier.bytes[i] |= bits.carrier.bytes[i];
  return carrier;
}

// A uSID has a meaning only at the switch that reads it, so tracing a path needs the sending host.
// In a fabric of one pod, the first uSID names the sender's T0, and --from may be left out.
int print_path(const fabric::Fabric& fabric, const PlanOptions& options) {
  const fabric::Topology& topology = fabric.topology;
  auto carrier = wire::IpAddress::parse(options.path);
  const auto first_usid = [&] { return path::usid_in(*carrier, fabric.routing); };
  const bool from_t0 = carrier && !options.from && topology.pods == 1;
  const uint32_t from = from_t0 ? topology.host_at({0, first_usid().index, 0}).value_or(0)
                                : checked_host(topology, "--from", options.from);
  if (!carrier) carrier = carrier_of_ev(fabric, options, from);
  const auto& block = fabric.routing.usid_block.bytes;
  if (!std::equal(block.begin(), block.begin() + 4, carrier->bytes.begin()) ||
      first_usid().plane >= topology.planes) {
    throw Error(EINVAL, "--path: {} is not an outer address of this fabric", carrier->to_string());
  }
  const auto nodes = fabric::trace(fabric, {Tier::kHost, first_usid().plane, from}, *carrier);
  std::vector<std::string> names;
  for (const fabric::Node& node : std::span(nodes).subspan(from_t0 ? 1 : 0))
    names.push_back(node.name());
  const bool arrives = nodes.back().tier == Tier::kHost;
  fmt::print("{}: {}{}\n", carrier->to_string(), fmt::join(names, " > "),
             arrives ? "" : ", which has no route for it");
  return arrives ? 0 : 1;
}

SwitchFormat format_named(const std::string& name) {
  return name == "sonic"   ? SwitchFormat::kSonic
         : name == "linux" ? SwitchFormat::kLinux
                           : SwitchFormat::kFrr;
}

void check_buffer_pool(const std::string& name) {
  const bool plain = std::all_of(name.begin(), name.end(), [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' ||
           letter == '-' || letter == '.';
  });
  if (name.empty() || !plain) {
    throw Error(EINVAL,
                "--buffer-pool: '{}' is no pool's name; give a key of the switch's BUFFER_POOL "
                "table, such as egress_lossy_pool",
                name);
  }
}

// Makes the configs that the flags ask for. The constructor checks the flags, so that a wrong flag
// leaves no file behind.
class ConfigMaker {
 public:
  ConfigMaker(const fabric::Fabric& fabric, const PlanOptions& options)
      : fabric_(fabric),
        options_(options),
        host_ports_(options.ports.empty() ? fabric.host_ports : options.ports),
        format_(format_named(options.format)),
        port_names_(fabric, format_, options.interface, options.stride) {
    if (!host_ports_.empty() && host_ports_.size() != fabric.topology.planes)
      throw Error(EINVAL, "--port: give one for each of the {} planes", fabric.topology.planes);
    check_buffer_pool(options.buffer_pool);
  }

  std::string for_host(uint32_t host) const {
    // The default format says nothing about a host that plugs into `mrc switch`, or about a fabric
    // for which we write no switch configs.
    const bool format_applies =
        !options_.format.empty() || (!host_ports_.empty() && has_switch_configs());
    return node_config(fabric_, host, host_ports_,
                       format_applies ? std::optional(format_) : std::nullopt);
  }

  std::string for_switch(fabric::Node node) const {
    const SwitchPlan plan = plan_switch(fabric_, node, format_, port_names_);
    if (format_ == SwitchFormat::kSonic)
      return sonic_switch_config(plan, fabric_.queues, options_.buffer_pool);
    return format_ == SwitchFormat::kFrr ? frr_switch_config(plan) : linux_switch_script(plan);
  }

  void write_all(const std::filesystem::path& directory) const {
    const fabric::Topology& topology = fabric_.topology;
    for (uint32_t host = 0; host < topology.hosts; ++host)
      replace_output_file(directory / fmt::format("h{}.toml", host), for_host(host));
    if (!has_switch_configs()) return;
    const char* ending = std::array{".conf", ".json", ".sh"}.at(static_cast<size_t>(format_));
    for (path::Plane plane = 0; plane < topology.planes; ++plane) {
      for (const Tier tier : kSwitchTiers) {
        for (fabric::Node node{tier, plane, 0}; node.index < topology.count(tier); ++node.index)
          replace_output_file(directory / (node.name() + ending), for_switch(node));
      }
    }
  }

  bool has_switch_configs() const { return fabric_.routing.mode == path::RoutingMode::kSrv6; }

 private:
  const fabric::Fabric& fabric_;
  const PlanOptions& options_;
  const std::vector<std::string>& host_ports_;
  SwitchFormat format_;
  PortNames port_names_;
};

}  // namespace

int plan(const PlanOptions& options) {
  if (options.needs.hosts > 0) {
    print_designs(options.needs, options.json);
    return 0;
  }
  if (options.file.empty()) {
    throw Error(
        EINVAL,
        "give a fabric file, or --hosts, --bandwidth and --switch-capacity to list designs");
  }
  const fabric::Fabric fabric = fabric::FabricFile(options.file).fabric;
  const ConfigMaker configs(fabric, options);
  if (!configs.has_switch_configs() && (!options.path.empty() || !options.switch_name.empty())) {
    throw Error(EINVAL,
                "switch configs and paths are for routing = \"srv6\"; otherwise the switches "
                "choose the paths");
  }
  if (!options.path.empty()) return print_path(fabric, options);
  if (options.node) {
    fmt::print("{}", configs.for_host(checked_host(fabric.topology, "--node", options.node)));
  } else if (!options.switch_name.empty()) {
    fmt::print("{}", configs.for_switch(switch_named(fabric.topology, options.switch_name)));
  } else {
    if (!options.directory.empty()) configs.write_all(std::filesystem::absolute(options.directory));
    print_summary(fabric, options.json);
  }
  return 0;
}

}  // namespace mrc::cli
