// Identifies the device that a controller acts on: its name, its state file, and who may change it.
// The two ends of a default (shared-memory) link count as one device.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "config/device_config.hpp"

namespace mrc::control {

struct Target {
  // Returns the device that the environment selects, without claiming a link or opening a port.
  static Target current();

  std::string name() const;  // Examples are "link-default" and "fd00::1".
  std::filesystem::path state_file() const;
  // Throws EPERM unless `process` may change the device.
  void check_authority(pid_t process) const;

  config::DeviceConfig config;
  // Only a default device has a link name.
  std::optional<std::string> link;
};

}  // namespace mrc::control
