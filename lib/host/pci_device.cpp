#include "host/pci_device.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/files.hpp"

namespace mrc::host {

std::vector<PciDevice> PciDevice::ethernet_devices(const std::filesystem::path& root) {
  std::vector<PciDevice> devices;
  for (const std::string& address : names_in(root / "sys/bus/pci/devices")) {
    if (const PciDevice device(root, address); device.is_ethernet()) devices.push_back(device);
  }
  return devices;
}

bool PciDevice::is_intel_e800() const {
  const long id = std::strtol(attribute("device").c_str(), nullptr, 16);
  const bool e810 = id >= 0x1591 && id <= 0x159B;
  const bool e82x = (id >= 0x188A && id <= 0x189A) || (id >= 0x124C && id <= 0x124F);
  return attribute("vendor") == "0x8086" && (e810 || e82x);
}

std::string PciDevice::attribute(const std::string& name) const {
  return first_line_of(directory_ / name).value_or("");
}

std::string PciDevice::link_name(const char* name) const {
  std::error_code ignored;
  return std::filesystem::read_symlink(directory_ / name, ignored).filename();
}

std::string PciDevice::child(const char* kind) const {
  const auto names = names_in(directory_ / kind);
  return names.empty() ? "" : names.front();
}

std::optional<int> PciDevice::numa_node() const {
  const std::string node = attribute("numa_node");
  if (node.empty() || node.starts_with('-')) return std::nullopt;
  return std::atoi(node.c_str());
}

std::vector<PciDevice> PciDevice::others_in_iommu_group() const {
  std::vector<PciDevice> others;
  for (const std::string& name : names_in(directory_ / "iommu_group/devices")) {
    if (name != address()) others.emplace_back(root_, name);
  }
  return others;
}

double PciDevice::Link::usable_gbps() const {
  constexpr double kPayloadShare = 0.88;  // This allows for 256-byte TLPs and for descriptors.
  return gigatransfers * lanes * (gigatransfers < 8 ? 0.8 : 128.0 / 130) * kPayloadShare;
}

std::optional<PciDevice::Link> PciDevice::link(const std::string& which) const {
  const Link found{std::atof(attribute(which + "_link_speed").c_str()),
                   std::atoi(attribute(which + "_link_width").c_str())};
  if (found.gigatransfers <= 0 || found.lanes <= 0) return std::nullopt;
  return found;
}

}  // namespace mrc::host
