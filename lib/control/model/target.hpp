#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "config/device_config.hpp"

namespace mrc::control {

// The device that is to be controlled. Both ends of a default link count as one.
struct Target {
  // The one that the environment names. It claims nothing.
  static Target current();

  std::string name() const;  // "link-default", "fd00::1"
  std::filesystem::path state_file() const;
  // Throws EPERM unless that process may change the device.
  void check_authority(pid_t process) const;

  config::DeviceConfig config;
  std::optional<std::string> link;
};

}  // namespace mrc::control
