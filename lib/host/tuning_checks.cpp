// The host checks for problems that only slow a port down: the MTU, NUMA placement, write
// combining, PCIe bandwidth and pause frames.
#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/network_interface.hpp"
#include "host/checks.hpp"
#include "host/pci_device.hpp"

namespace mrc::host {
namespace {

using Verdict = Finding::Verdict;

Finding check_mtu(const config::DeviceConfig& config, const config::PortConfig& port,
                  const std::string& interface) {
  const uint32_t wanted = wire::kMaxPathMtu + config.header_bytes();
  if (port.mtu >= wanted)
    return {Verdict::kOk, "MTU", port.name() + " carries the largest path MTU"};
  const bool kernels = NetworkInterface(interface).mtu().value_or(wanted) < wanted;
  return {Verdict::kWarning, "MTU",
          fmt::format("{} has an MTU of {}, so the path MTU is {}; a path MTU of 4096 needs an MTU "
                      "of {} here and on the switches",
                      port.name(), port.mtu, config.largest_path_mtu(), wanted),
          kernels ? fmt::format("ip link set {} mtu 9000", interface)
                  : "raise the port's mtu, if the config sets one; else the limit is the NIC's, "
                    "its physical function's or the cloud network's"};
}

std::optional<Finding> check_numa(const Host& host, const config::DeviceConfig& config,
                                  const PciDevice& device) {
  const auto node = device.numa_node();
  const auto nodes = host.root / "sys/devices/system/node";
  if (!node || !std::filesystem::exists(nodes / "node1")) return std::nullopt;
  const auto home = nodes / fmt::format("node{}", *node);
  const std::string where = fmt::format("{} is on node {}", device.address(), *node);

  const auto pools = names_in(home / "hugepages");
  if (std::all_of(pools.begin(), pools.end(), [&](const std::string& pool) {
        return first_line_of(home / "hugepages" / pool / "nr_hugepages") == "0";
      })) {
    return Finding{
        Verdict::kWarning, "NUMA", where + ", which has no hugepages",
        fmt::format(
            "echo 256 >/sys/devices/system/node/node{}/hugepages/hugepages-2048kB/nr_hugepages",
            *node)};
  }
  const std::string remedy =
      fmt::format("list cores from {} in the config, and start programs with: numactl -N {}",
                  first_line_of(home / "cpulist").value_or("?"), *node);
  if (config.cores.empty())
    return Finding{Verdict::kWarning, "NUMA", where + ", and the engine may run anywhere", remedy};
  for (const unsigned core : config.cores) {
    if (std::filesystem::exists(home / fmt::format("cpu{}", core))) continue;
    return Finding{Verdict::kWarning, "NUMA", fmt::format("{}, and core {} is not", where, core),
                   remedy};
  }
  return Finding{Verdict::kOk, "NUMA", where + ", with its cores and hugepages"};
}

// The driver of Amazon's ENA NIC writes each packet's headers straight into the NIC's memory, which
// is slow without write combining.
std::optional<Finding> check_write_combining(const Host& host, const PciDevice& device) {
  if (!device.is_amazon()) return std::nullopt;
  const auto setting = first_line_of(host.root / "sys/module/igb_uio/parameters/wc_activate");
  if (device.kernel_driver() == "igb_uio" && setting != "0") return std::nullopt;
  return Finding{Verdict::kWarning, "ENA",
                 fmt::format("{} sends slowly without write combining, which a stock {} lacks",
                             device.address(), device.kernel_driver()),
                 "bind it to igb_uio, loaded with wc_activate=1, or to Amazon's patched vfio-pci"};
}

std::optional<Finding> check_pcie(const PciDevice& device, double ports_gbps) {
  const auto link = device.link("current");
  if (!link) return std::nullopt;
  const std::string text =
      fmt::format("{} has {} lanes of {:g} GT/s, about {:.0f} Gb/s, for ports of {:g} Gb/s in all",
                  device.card(), link->lanes, link->gigatransfers, link->usable_gbps(), ports_gbps);
  if (link->usable_gbps() >= ports_gbps) return Finding{Verdict::kOk, "PCIe", text};
  const PciDevice::Link best = device.link("max").value_or(*link);
  return Finding{Verdict::kWarning, "PCIe", text,
                 best.usable_gbps() > link->usable_gbps()
                     ? fmt::format("move the card to a slot with {} lanes of {:g} GT/s", best.lanes,
                                   best.gigatransfers)
                     : "the card can do no more; spread the planes over more cards"};
}

}  // namespace

std::vector<Finding> check_tuning(const Host& host, const config::DeviceConfig& config) {
  std::vector<Finding> findings;
  const auto add = [&](const std::optional<Finding>& finding) {
    if (finding) findings.push_back(*finding);
  };
  // Each card maps to the address of one of its ports, and to the Gb/s of all its ports.
  std::map<std::string, std::pair<std::string, double>> cards;

  for (const config::PortConfig& port : config.ports) {
    std::string interface =
        port.kind == config::PortConfig::Kind::kKernelInterface ? port.device : "";
    if (port.kind == config::PortConfig::Kind::kPci) {
      const PciDevice device(host.root, port.name());
      interface = device.child("net");
      add(check_numa(host, config, device));
      add(check_write_combining(host, device));
      cards.try_emplace(device.card(), device.address(), 0).first->second.second +=
          port.speed_mbps / 1e3;
    }
    add(check_mtu(config, port, interface));
    if (NetworkInterface(interface).uses_pause_frames().value_or(false)) {
      findings.push_back({Verdict::kWarning, "pause",
                          interface + " uses pause frames, so congestion on one QP stalls every QP",
                          fmt::format("ethtool -A {} rx off tx off", interface)});
    }
  }
  for (const auto& [card, ports] : cards)
    add(check_pcie(PciDevice(host.root, ports.first), ports.second));
  return findings;
}

}  // namespace mrc::host
