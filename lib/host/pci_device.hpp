// Reads what sysfs says about one PCI function, such as its driver, IOMMU group, NUMA node and PCIe
// link. Nothing is cached, and a missing device or attribute gives an empty result, not an error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace mrc::host {

class PciDevice {
 public:
  // `address` is a full PCI address, such as "0000:3b:00.0". sysfs is looked for under `root`,
  // which is "/" except in tests.
  PciDevice(const std::filesystem::path& root, const std::string& address)
      : root_(root), directory_(root / "sys/bus/pci/devices" / address) {}

  static std::vector<PciDevice> ethernet_devices(const std::filesystem::path& root);

  std::string address() const { return directory_.filename(); }
  // Returns the address without its function number. Ports that share a slot's lanes have the same
  // card().
  std::string card() const { return directory_.stem(); }
  bool is_ethernet() const { return attribute("class").starts_with("0x0200"); }
  // DPDK drives these NICs through the kernel's mlx5 driver, so they are not bound to vfio-pci.
  bool is_mellanox() const { return attribute("vendor") == "0x15b3"; }
  // This identifies the ENA NIC of Amazon's cloud, which is slow without write combining.
  bool is_amazon() const { return attribute("vendor") == "0x1d0f"; }
  // DPDK's driver for these NICs needs a firmware file, the DDP package.
  bool is_intel_e800() const;

  // Returns the first line of the file `name` in the device's sysfs directory. This function and
  // the next three return an empty string if sysfs has no such entry.
  std::string attribute(const std::string& name) const;
  std::string kernel_driver() const { return link_name("driver"); }
  std::string iommu_group() const { return link_name("iommu_group"); }
  // Returns the name of the first entry in the subdirectory `kind`. For example, "net" gives the
  // kernel's interface for the device, and "infiniband" gives its verbs device.
  std::string child(const char* kind) const;

  std::optional<int> numa_node() const;
  std::vector<PciDevice> others_in_iommu_group() const;

  struct Link {
    // This is the rate of one PCIe lane, in GT/s.
    double gigatransfers;
    int lanes;
    // Returns the bandwidth that is left for frames after the line code and PCIe's own headers.
    double usable_gbps() const;
  };
  // Returns the PCIe link's speed and width. `which` is "current" or "max".
  std::optional<Link> link(const std::string& which) const;

 private:
  // Returns the last part of the target of a symbolic link in the device's directory.
  std::string link_name(const char* name) const;

  std::filesystem::path root_;
  std::filesystem::path directory_;
};

}  // namespace mrc::host
