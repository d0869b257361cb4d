#include "config/transport_keys.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/error.hpp"

namespace mrc::config {

void read_routing_mode(const TableReader& table, path::Routing& routing) {
  using path::RoutingMode;
  assign(routing.mode, table.parsed("routing", R"("ecmp", "structured" or "srv6")",
                                    one_of<RoutingMode>({{"ecmp", RoutingMode::kEcmp},
                                                         {"structured", RoutingMode::kStructured},
                                                         {"srv6", RoutingMode::kSrv6}})));
  assign(routing.srh, table.flag("srh"));
  if (routing.srh && routing.mode != RoutingMode::kSrv6)
    table.fail("srh", R"('srh' needs routing = "srv6")");
}

void read_congestion(const TableReader& table, congestion::CcSettings& settings) {
  assign(settings.fixed, table.parsed("congestion", R"("nscc" or "fixed")",
                                      one_of<bool>({{"nscc", false}, {"fixed", true}})));
  if (const auto window = table.size("window", 4096, 1 << 30)) settings.window = *window;
  if (const auto time = table.duration("base_rtt")) {
    if (*time < 100ns || *time > 1s) table.expect("base_rtt", "from 100ns to 1s");
    settings.base_rtt = time;
  }
  assign(settings.host_delay, table.duration("host_delay"));
  if (settings.host_delay > 1s) table.expect("host_delay", "at most 1s");
  assign(settings.trimming, table.flag("trimming"));
  assign(settings.ack_interval, table.size("ack_interval", 1024, 1 << 20));
}

void read_denials(const TableReader& table, path::Clos& clos) {
  for (const std::string& name : table.texts("deny")) {
    const auto node = path::Node::parse(name);
    if (!node || node->tier != path::Tier::kT1 || clos.t1s == 0) {
      table.fail("deny", fmt::format(R"('{}' is not the name of a T1, such as "p0.t1.3")", name));
    }
    clos.denied.push_back({node->plane, static_cast<uint16_t>(node->index % clos.t1s)});
  }
}

namespace {

std::optional<path::Topology> read_plan_sizes(const TableReader& reader,
                                              const transport::Settings& settings) {
  constexpr std::array<std::pair<const char*, uint32_t path::Topology::*>, 5> kSizes{
      {{"hosts", &path::Topology::hosts},
       {"rails", &path::Topology::rails},
       {"hosts_per_t0", &path::Topology::hosts_per_t0},
       {"t0s_per_pod", &path::Topology::t0s_per_pod},
       {"pods", &path::Topology::pods}}};
  if (std::none_of(kSizes.begin(), kSizes.end(), [&](auto size) { return reader.has(size.first); }))
    return std::nullopt;
  path::Topology topology{.clos = *settings.routing.clos};
  for (const auto& [key, member] : kSizes) {
    if (!reader.has(key))
      reader.expect(key, "given with the other sizes, as `mrc plan` writes them");
    assign(
        topology.*member,
        reader.integer(key, 1, member == &path::Topology::hosts ? 1 << 30 : path::Usid::kIndexes));
  }
  if (topology.count(path::Tier::kT0) % topology.rails != 0 ||
      !topology.host_at(path::Location::of(settings.address))) {
    reader.fail("hosts",
                "the device's address lies outside a fabric of these sizes; write the file again "
                "with `mrc plan`");
  }
  return topology;
}

}  // namespace

std::optional<path::Topology> read_clos(const toml::table& table, transport::Settings& settings) {
  const TableReader reader(
      table, "[clos]",
      {"t1s", "t2s", "deny", "hosts", "rails", "hosts_per_t0", "t0s_per_pod", "pods"});
  path::Routing& routing = settings.routing;
  if (routing.mode != path::RoutingMode::kSrv6 || settings.address.is_v4()) {
    reader.fail("", R"([clos] needs routing = "srv6" and an IPv6 address)");
  }
  path::Clos& clos = routing.clos.emplace();
  assign(clos.t1s, reader.integer("t1s", 0, path::Usid::kIndexes));
  assign(clos.t2s, reader.integer("t2s", 0, clos.t1s > 0 ? path::Usid::kIndexes : 0));
  if (clos.t2s > 0 && routing.usid_block_bits > 32) {
    reader.fail("t2s", "three tiers take six uSIDs, so usid_block may have at most 32 bits");
  }
  read_denials(reader, clos);
  return read_plan_sizes(reader, settings);
}

}  // namespace mrc::config
