// `mrc init` writes a device config for the given ports. Each port is on its own plane, which is
// one of the fabric's independent networks, so every host must list its ports in the same order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct InitOptions {
  std::vector<std::string> ports;
  std::string address;  // If it is empty, a unique local address is made up.
  std::string routing = "ecmp";
  uint32_t mtu = 0;
  uint32_t vlan = 0;
  std::string output;
  bool force = false;
};
int init(const InitOptions& options);

// Adds `mrc init` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_init(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
