// `mrc init` writes a device config for the given ports. Each port is on its own plane, which is
// one of the fabric's independent networks, so every host must list its ports in the same order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct InitOptions {
  // Each port is a PCI address or an interface name.
  std::vector<std::string> ports;
  // If the address is empty, init() derives a unique local IPv6 address from the host's identity.
  std::string address;
  std::string routing = "ecmp";
  // `mtu` is the network's MTU, for a network that allows less than the ports do. An `mtu` or a
  // `vlan` of 0 is left out of the config.
  uint32_t mtu = 0;
  uint32_t vlan = 0;
  // This is the file to write, or "-" for stdout. If it is empty, the file is MRC_CONFIG or else
  // /etc/mrc/mrc.toml.
  std::string output;
  // Unless this is set, init() refuses to replace an existing file.
  bool force = false;
};
int init(const InitOptions& options);

// Adds `mrc init` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_init(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
