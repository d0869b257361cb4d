#include "mrc/plan_configs.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/files.hpp"
#include "config/device_config.hpp"
#include "fabric/forwarding.hpp"

namespace mrc::cli {
namespace {

using fabric::Node;
using fabric::Tier;

struct Adjacency {
  std::string interface;
  std::string neighbour;
  std::string prefix;
  const char* own_address;
  const char* next_hop;
};

std::vector<Adjacency> adjacencies(const fabric::Fabric& fabric, Node node, std::string pattern) {
  const fabric::Topology& topology = fabric.topology;
  const size_t mark = std::min(pattern.find("{}"), pattern.size());
  const auto interface = [&](uint32_t port) {
    return std::string(pattern).replace(mark, 2, std::to_string(port));
  };
  std::vector<Adjacency> list;
  const uint32_t downlinks = topology.downlinks(node.tier);
  for (uint32_t port = 0; port < downlinks; ++port) {
    if (const auto cable = topology.below(node, port)) {
      list.push_back({interface(port), cable->lower.name(),
                      usid_prefix(fabric, topology.usid_from_above(cable->lower)), kUpperEnd,
                      kLowerEnd});
    }
  }
  for (uint32_t uplink = 0; uplink < topology.uplinks(node.tier); ++uplink) {
    const Node upper = topology.upper_end({node, uplink});
    list.push_back({interface(downlinks + uplink), upper.name(),
                    usid_prefix(fabric, topology.usid(upper)), kLowerEnd, kUpperEnd});
  }
  return list;
}

std::string for_frr(Node node, const std::vector<std::string>& own,
                    const std::vector<Adjacency>& ports) {
  std::string text = fmt::format("! {}\nipv6 forwarding\n", node.name());
  for (const Adjacency& port : ports) {
    text += fmt::format("interface {}\n description {}\n ipv6 address {}/64\nexit\n",
                        port.interface, port.neighbour, port.own_address);
  }
  text += "segment-routing\n srv6\n  locators\n";
  for (size_t i = 0; i < own.size(); ++i) {
    text += fmt::format(
        "   locator MRC{}\n    prefix {}/48 block-len 32 node-len 16 func-bits 0\n    behavior "
        "usid\n   exit\n",
        i, own[i]);
  }
  text += "  exit\n  static-sids\n";
  for (size_t i = 0; i < own.size(); ++i)
    text += fmt::format("   sid {}/48 locator MRC{} behavior uN\n", own[i], i);
  text += "  exit\n exit\nexit\n";
  for (const Adjacency& port : ports)
    text += fmt::format("ipv6 route {}/48 {} {}\n", port.prefix, port.next_hop, port.interface);
  return text;
}

std::string for_sonic(const fabric::Fabric& fabric, const std::vector<std::string>& own,
                      const std::vector<Adjacency>& ports) {
  nlohmann::ordered_json tables;
  for (size_t i = 0; i < own.size(); ++i) {
    tables["SRV6_MY_LOCATORS"][fmt::format("MRC{}", i)] = {{"prefix", own[i]}, {"func_len", "0"}};
    tables["SRV6_MY_SIDS"][fmt::format("MRC{}|{}/48", i, own[i])] = {{"action", "uN"},
                                                                     {"decap_dscp_mode", "pipe"}};
  }
  for (const Adjacency& port : ports) {
    tables["INTERFACE"][port.interface] = nlohmann::ordered_json::object();
    tables["INTERFACE"][fmt::format("{}|{}/64", port.interface, port.own_address)] =
        nlohmann::ordered_json::object();
    tables["STATIC_ROUTE"][fmt::format("default|{}/48", port.prefix)] = {
        {"nexthop", port.next_hop}, {"ifname", port.interface}};
  }
  if (fabric.queues.trimming) {
    tables["SWITCH_TRIMMING"]["GLOBAL"] = {
        {"size", "256"},
        {"dscp_value", std::to_string(wire::Dialect().dscp_trimmed)},
        {"queue_index", "6"}};
  }
  return tables.dump(2) + "\n";
}

std::string for_linux(Node node, const std::vector<std::string>& own,
                      const std::vector<Adjacency>& ports) {
  std::string text = fmt::format(
      "#!/bin/sh\n# {}, on Linux 6.1 or later. It neither trims nor marks.\nset -e\n"
      "echo 1 >/proc/sys/net/ipv6/conf/all/forwarding\n"
      "ip link show sr0 >/dev/null 2>&1 || ip link add sr0 type dummy\nip link set sr0 up\n",
      node.name());
  for (const std::string& prefix : own) {
    text += fmt::format(
        "ip -6 route replace {}/48 encap seg6local action End flavors next-csid lblen 32 nflen 16 "
        "dev sr0\n",
        prefix);
  }
  for (const Adjacency& port : ports) {
    text += fmt::format(
        "\n# To {1}\nip link set {0} mtu 9000 up\nip -6 address replace {2}/64 dev {0} nodad\n"
        "ip -6 route replace {3}/48 via {4} dev {0}\n",
        port.interface, port.neighbour, port.own_address, port.prefix, port.next_hop);
  }
  return text;
}

// They follow from the keys below them, and are there for people to read.
std::string address_templates(const transport::Settings& settings) {
  const path::Location own = path::Location::of(settings.address);
  const auto with = [&](size_t group, const char* whose, const char* usids) {
    wire::IpAddress peer = settings.address;
    if (group < 7) peer.bytes[2 * group + 1] ^= 1;
    std::string first = path::carrier_of_peer(settings.routing, settings.address, peer).to_string();
    first.resize(first.find(':', sizeof "fcbb:bb00:") + 1);
    return fmt::format("#   {:16} {}{}\n", whose, first, usids);
  };
  const path::Reach widest = settings.routing.clos->widest();
  return fmt::format(
             "# This host is on port {} of T0 {} in pod {}. A peer's address ends in its "
             "POD:T0:PORT, an EV\n"
             "# gives T1 and T2, and the plane times 0x400 is added to each uSID of the outer "
             "address:\n",
             own.port, own.t0, own.pod) +
         with(7, "the same T0", "6000+PORT::") +
         (widest >= path::Reach::kT1 ? with(6, "another T0", "4000+T1:2000+T0:6000+PORT::") : "") +
         (widest >= path::Reach::kT2
              ? with(5, "another pod", "4000+T1:8000+T2:a000+POD:2000+T0:6000+PORT")
              : "");
}

}  // namespace

std::string in_quotes(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string usid_prefix(const fabric::Fabric& fabric, path::Usid usid) {
  return path::with_usids(fabric.routing.usid_block, fabric.routing, {usid}).to_string();
}

std::string switch_socket(Node host) {
  return private_directory() / fmt::format("switch.{}.{}", config::local_link_name(), host.name());
}

std::string node_config(const fabric::Fabric& fabric, uint32_t host,
                        const std::vector<std::string>& ports) {
  const transport::Settings settings = fabric.settings_of(host);
  std::string text = fmt::format(
      "# Host {}.\n[device]\naddress = \"{}\"\nrouting = \"{}\"\n{}base_rtt = \"{}ns\"\ntrimming = "
      "{}\n",
      host, settings.address.to_string(), path::to_string(fabric.routing.mode),
      fabric.routing.srh ? "srh = true\n" : "", fabric.base_rtt().count(), fabric.queues.trimming);
  if (const auto& clos = settings.routing.clos) {
    text += fmt::format("\n{}[clos]\nt1s = {}\nt2s = {}\n", address_templates(settings), clos->t1s,
                        clos->t2s);
    const fabric::Topology& all = fabric.topology;
    text += fmt::format("hosts = {}\nrails = {}\nhosts_per_t0 = {}\nt0s_per_pod = {}\npods = {}\n",
                        all.hosts, all.rails, all.hosts_per_t0, all.t0s_per_pod, all.pods);
    std::vector<std::string> denied;
    denied.reserve(clos->denied.size());
    for (const auto [plane, t1] : clos->denied)
      denied.push_back(in_quotes(Node{Tier::kT1, plane, t1}.name()));
    if (!denied.empty()) text += fmt::format("deny = [{}]\n", fmt::join(denied, ", "));
  }
  for (path::Plane plane = 0; plane < fabric.topology.planes; ++plane) {
    const Node port{Tier::kHost, plane, host};
    const std::string device =
        !ports.empty()
            ? ports.at(plane)
            : fmt::format("net_memif_mrc{},role=client,rsize=8,socket-abstract=no,socket={}", plane,
                          switch_socket(port));
    text += fmt::format(
        "\n[[port]]  # to {}\ndevice = {}\naddress = \"{}/64\"\nnext_hop = \"{}\"\nspeed = "
        "\"{:g}G\"\n",
        fabric.topology.upper_end({port, 0}).name(), in_quotes(device), kLowerEnd, kUpperEnd,
        fabric.bits_per_second / 1e9);
  }
  return text;
}

std::string switch_config(const fabric::Fabric& fabric, Node node, SwitchFormat format,
                          const std::string& interface) {
  const fabric::Topology& topology = fabric.topology;
  std::vector<std::string> own{usid_prefix(fabric, topology.usid(node))};
  if (node.tier == Tier::kT1 && topology.clos.t2s > 0)
    own.push_back(usid_prefix(fabric, topology.usid_from_above(node)));
  const auto ports = adjacencies(fabric, node, !interface.empty() ? interface : format == SwitchFormat::kLinux ? "eth{}" : "Ethernet{}");
  if (format == SwitchFormat::kSonic) return for_sonic(fabric, own, ports);
  return format == SwitchFormat::kFrr ? for_frr(node, own, ports) : for_linux(node, own, ports);
}

}  // namespace mrc::cli
