// The checks with which `mrc doctor` finds out whether this host is set up for the device's ports:
// driver binding, IOMMU, hugepages, permissions, NUMA and PCIe. The checks change nothing on the
// host.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/device_config.hpp"

namespace mrc::host {

struct Finding {
  // A failure must be mended before the device can work. A warning need not be.
  enum class Verdict : uint8_t { kOk, kWarning, kFailure };

  Verdict verdict;
  // The subject is a short label for the check, such as "hugepages", and the text says what it
  // found.
  std::string subject;
  std::string text;
  std::string remedy{};  // The remedy is a shell command where a command is enough.
};

// What the checks need to know about the host and this process. Tests fill in their own.
struct Host {
  static Host current();

  // The checks look for /sys, /dev and /lib under this directory, normally "/".
  std::filesystem::path root;
  // This is RLIMIT_MEMLOCK, in bytes.
  uint64_t locked_memory_limit;
  // These three say whether the process has CAP_IPC_LOCK, CAP_NET_RAW and CAP_SYS_ADMIN.
  bool may_lock_any_memory;
  bool may_use_raw_sockets;
  bool may_see_physical_addresses;
  // A virtual machine often has no IOMMU, so the checks give other advice on binding a driver.
  bool is_virtual_machine;
};

// Checks for problems that keep the ports from starting. The most basic findings come first.
std::vector<Finding> check_set_up(const Host& host, const config::DeviceConfig& config);

// Checks for problems that only slow the ports down. The PCIe check compares a card's bandwidth
// with its ports' speeds in `config`, so first set each PortConfig::speed_mbps to what the running
// port reports. A port whose speed is 0 counts as needing no bandwidth.
std::vector<Finding> check_tuning(const Host& host, const config::DeviceConfig& config);

}  // namespace mrc::host
