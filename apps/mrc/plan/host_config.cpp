#include "mrc/plan/host_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/files.hpp"
#include "config/device_config.hpp"
#include "mrc/shared/quoting.hpp"

namespace mrc::cli {
namespace {

using fabric::Node;
using fabric::Tier;

// Returns comments that show the outer addresses. They follow from the [clos] keys below them.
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

std::string switch_socket(Node host) {
  return private_directory() / fmt::format("switch.{}.{}", config::local_link_name(), host.name());
}

std::string node_config(const fabric::Fabric& fabric, uint32_t host,
                        const std::vector<std::string>& ports, std::optional<SwitchFormat> format) {
  const transport::Settings settings = fabric.settings_of(host);
  // The Linux kernel, which also forwards for FRR, cannot trim.
  const bool trimming = fabric.queues.trimming && (!format || format == SwitchFormat::kSonic);
  std::string text = fmt::format(
      "# Host {}.\n[device]\naddress = \"{}\"\nrouting = \"{}\"\n{}base_rtt = \"{}ns\"\ntrimming = "
      "{}\n",
      host, settings.address.to_string(), path::to_string(fabric.routing.mode),
      fabric.routing.srh ? "srh = true\n" : "", fabric.base_rtt().count(), trimming);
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
    const LinkAddresses link = link_addresses({port, 0}, format.value_or(SwitchFormat::kLinux));
    text += fmt::format(
        "\n[[port]]  # to {}\ndevice = {}\naddress = \"{}/{}\"\nnext_hop = \"{}\"\nspeed = "
        "\"{:g}G\"\n",
        fabric.topology.upper_end({port, 0}).name(), in_quotes(device), link.lower.to_string(),
        link.prefix_length, link.upper.to_string(), fabric.bits_per_second / 1e9);
  }
  return text;
}

}  // namespace mrc::cli
