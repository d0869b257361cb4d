// Whether this host is set up for a device's ports. It only reads.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/device_config.hpp"

namespace mrc::host {

struct Finding {
  enum class Verdict : uint8_t { kOk, kWarning, kFailure };

  Verdict verdict;
  std::string subject;
  std::string text;
  std::string remedy{};  // a command, where one will do
};

struct Host {
  static Host current();

  std::filesystem::path root;  // stands for "/"
  uint64_t locked_memory_limit;
  bool may_lock_any_memory;
  bool may_use_raw_sockets;
  bool may_see_physical_addresses;
  bool is_virtual_machine;
};

// What can keep the ports from starting, most basic first.
std::vector<Finding> check_set_up(const Host& host, const config::DeviceConfig& config);

// What only slows them down. It uses the ports' speeds where the config has them.
std::vector<Finding> check_tuning(const Host& host, const config::DeviceConfig& config);

}  // namespace mrc::host
