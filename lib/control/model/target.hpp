// Identifies the device that a controller acts on: its name, its state file, and who may change it.
// Without a config file, processes share a link within the host, each as a "default device". A
// controller treats them as one device, with one name and one state file.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "config/device_config.hpp"

namespace mrc::control {

struct Target {
  // Returns the device that MRC_CONFIG and MRC_LINK select, without taking an end of a
  // shared-memory link or opening a port. For a default device, the address in `config` is
  // therefore a placeholder.
  static Target current();

  // Returns "link-" and the link's name for a default device, and otherwise the device's IP
  // address. Examples are "link-default" and "fd00::1".
  std::string name() const;
  // Returns name() plus ".json" in the directory MRC_STATE_DIR. If that variable is unset, the
  // directory is /var/lib/mrc, or a directory private to the user for a default device.
  std::filesystem::path state_file() const;
  // Throws EPERM unless `process` may change the device, which takes CAP_NET_ADMIN. A default
  // device needs no capability, because its files are private to its user.
  void check_authority(pid_t process) const;

  config::DeviceConfig config;
  // This is the name of a default device's shared-memory link, and is empty for any other device.
  std::optional<std::string> link;
};

}  // namespace mrc::control
