#include "fabric/fabric.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "config/transport_keys.hpp"

namespace mrc::fabric {
namespace {

using config::assign;
using config::TableReader;

enum class Shape : uint8_t { kOneTier, kTwoTier, kThreeTier, kRailOptimized, kRailOnly };

uint32_t rounded_up(uint32_t count, uint32_t per_group) {
  return (count + per_group - 1) / per_group;
}

void read_sizes(const TableReader& table, Shape shape, Topology& topology) {
  const uint32_t radix = topology.radix;
  const bool has_rails = shape == Shape::kRailOptimized || shape == Shape::kRailOnly;
  if (!has_rails && table.has("rails"))
    table.fail("rails", R"('rails' needs kind = "rail-optimized" or "rail-only")");
  topology.rails =
      has_rails
          ? static_cast<uint32_t>(table.integer("rails", 1, radix).value_or(std::min(8U, radix)))
          : 1;
  const auto hosts = table.integer("hosts", 2, 1 << 30);
  const bool one_switch_per_rail =
      shape == Shape::kOneTier ||
      (shape == Shape::kRailOnly && hosts.value_or(0) <= int64_t{radix} * topology.rails);
  for (const char* key : {"hosts_per_t0", "t1s", "switch_link_delay"}) {
    if (shape == Shape::kOneTier && table.has(key)) {
      table.fail(key, fmt::format(R"(a one-tier fabric has one switch in each plane; remove '{}', )"
                                  R"(or use kind = "two-tier")",
                                  key));
    }
  }

  topology.hosts_per_t0 =
      one_switch_per_rail
          ? radix
          : static_cast<uint32_t>(table.integer("hosts_per_t0", 1, radix - 1).value_or(radix / 2));
  const uint32_t free_ports = radix - topology.hosts_per_t0;
  assign(topology.clos.t1s,
         std::optional(
             table.integer("t1s", std::min(free_ports, 1U), free_ports).value_or(free_ports)));
  if (shape != Shape::kThreeTier && table.has("t2s"))
    table.fail("t2s", R"('t2s' needs kind = "three-tier")");
  if (shape == Shape::kThreeTier)
    assign(topology.clos.t2s,
           std::optional(table.integer("t2s", 1, radix / 2).value_or(radix / 2)));

  const uint64_t most_t0s = shape == Shape::kOneTier     ? 1
                            : shape == Shape::kThreeTier ? radix / 2 * radix
                            : shape == Shape::kRailOnly
                                ? topology.rails * (one_switch_per_rail ? 1 : radix)
                                : radix / topology.rails * topology.rails;
  const uint64_t most = most_t0s * topology.hosts_per_t0;
  topology.hosts = static_cast<uint32_t>(hosts.value_or(static_cast<int64_t>(most)));
  if (topology.hosts > most) {
    table.fail("hosts", fmt::format("this kind of fabric joins at most {1} hosts with switches "
                                    "of {0} ports; raise 'radix', or add a tier",
                                    radix, most));
  }
  if (topology.hosts % topology.rails != 0) {
    table.fail("hosts", fmt::format("'hosts' is {}, which does not make whole servers of {} "
                                    "rails; use a multiple of 'rails'",
                                    topology.hosts, topology.rails));
  }

  const uint32_t t0s_per_rail = rounded_up(topology.hosts / topology.rails, topology.hosts_per_t0);
  topology.t0s_per_pod = shape == Shape::kThreeTier  ? std::min(radix / 2, t0s_per_rail)
                         : shape == Shape::kRailOnly ? t0s_per_rail
                                                     : t0s_per_rail * topology.rails;
  topology.pods = rounded_up(t0s_per_rail * topology.rails, topology.t0s_per_pod);
}

void read_queues(const toml::table* section, Fabric& fabric) {
  static const toml::table none;
  const TableReader table(section != nullptr ? *section : none, "[switch]",
                          {"queue", "ecn_from", "ecn_to", "last_hop_ecn", "trimming"});
  Queues& queues = fabric.queues;
  assign(queues.trimming, table.flag("trimming"));
  assign(queues.last_hop_ecn, table.flag("last_hop_ecn"));
  const uint32_t frame = fabric.wire_frame_size();
  constexpr int64_t kMostFrames = 100'000;
  // This is the bandwidth-delay product in frames. The default queue sizes are multiples of it.
  const double product =
      std::clamp(std::ceil(to_seconds(fabric.base_rtt()) * fabric.bits_per_second / 8 / frame), 4.0,
                 kMostFrames / 5.0);
  const auto bytes = [&](const char* key, double products) {
    return static_cast<uint32_t>(
               table.integer(key, 1, kMostFrames).value_or(std::lround(products * product))) *
           frame;
  };
  queues.data = bytes("queue", queues.trimming ? 1 : 5);
  queues.ecn_from = bytes("ecn_from", 0.2);
  queues.ecn_to = bytes("ecn_to", 0.8);
  if (queues.ecn_to <= queues.ecn_from) {
    table.fail("ecn_to", fmt::format("'ecn_to' must be above 'ecn_from', which is {}",
                                     queues.ecn_from / frame));
  }
}

}  // namespace

uint32_t Fabric::wire_frame_size() const {
  return static_cast<uint32_t>(
      wire::FrameTemplate::packet_size(routing.encapsulation(), false, wire::kMaxPathMtu) -
      sizeof(wire::ImmDt) + sizeof(wire::EthernetHeader) + kFrameGap);
}

Duration Fabric::base_rtt() const {
  const unsigned links = topology.switches_on_longest_path() + 1;
  const double bytes = 2.0 * wire_frame_size() - wire::kMaxPathMtu;
  return 2 * (2 * host_link_delay + (links - 2) * switch_link_delay) +
         from_seconds(links * bytes * 8 / bits_per_second);
}

transport::Settings Fabric::settings_of(uint32_t host) const {
  transport::Settings settings;
  settings.address = topology.address(host);
  settings.routing = routing;
  if (routing.mode == path::RoutingMode::kSrv6) settings.routing.clos = topology.clos;
  settings.congestion.base_rtt = base_rtt();
  settings.congestion.trimming = queues.trimming;
  settings.congestion.bytes_per_second = topology.planes * bits_per_second / 8;
  return settings;
}

Fabric read_fabric(const TableReader& file) {
  if (!file.has("fabric")) file.expect("fabric", "a [fabric] section with a radix");
  const TableReader table(
      *file.table("fabric"), "[fabric]",
      {"kind", "planes", "radix", "hosts", "rails", "hosts_per_t0", "t1s", "t2s", "speed", "delay",
       "switch_link_delay", "routing", "srh", "deny", "host_ports"});
  Fabric fabric;
  Topology& topology = fabric.topology;
  assign(topology.planes, table.integer("planes", 1, path::kMaxPlanes));
  if (!table.has("radix")) table.expect("radix", "the number of a switch's ports");
  assign(topology.radix, table.integer("radix", 2, path::Usid::kIndexes));
  const auto shape = table.parsed(
      "kind", R"("one-tier", "two-tier", "three-tier", "rail-optimized" or "rail-only")",
      config::one_of<Shape>({{"one-tier", Shape::kOneTier},
                             {"two-tier", Shape::kTwoTier},
                             {"three-tier", Shape::kThreeTier},
                             {"rail-optimized", Shape::kRailOptimized},
                             {"rail-only", Shape::kRailOnly}}));
  read_sizes(table, shape.value_or(Shape::kTwoTier), topology);
  config::read_denials(table, topology.clos);

  assign(fabric.bits_per_second, table.rate("speed"));
  if (fabric.bits_per_second < 1e6) table.expect("speed", "at least 1M");
  assign(fabric.host_link_delay, table.duration("delay"));
  fabric.switch_link_delay = table.duration("switch_link_delay").value_or(fabric.host_link_delay);
  config::read_routing_mode(table, fabric.routing);
  if (fabric.base_rtt() > 1s)
    table.fail("delay", "these delays make a round trip of over a second");
  fabric.host_ports = table.texts("host_ports");
  if (table.has("host_ports") && fabric.host_ports.size() != topology.planes)
    table.expect("host_ports", "a list with one port name for each plane");
  read_queues(file.table("switch"), fabric);
  return fabric;
}

namespace {

TableReader sections_of(const toml::table& root) {
  return {root, "the file", {"fabric", "switch", "fault"}};
}

}  // namespace

Fabric parse_fabric(std::string_view text) {
  return read_fabric(sections_of(TableReader::parse_text(text, "")));
}

FabricFile::FabricFile(const std::string& path)
    : root(TableReader::parse_text(TableReader::read_file(path), path)),
      fabric(read_fabric(sections_of(root))) {}

std::vector<Fault> FabricFile::faults() const {
  return read_faults(sections_of(root), fabric.topology);
}

}  // namespace mrc::fabric
