// `mrc switch` emulates a whole fabric in one process, in real time, so that real programs can run
// on it. Hosts attach through memif (DPDK's shared-memory port) or another device. Commands on the
// standard input break and mend links.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct SwitchOptions {
  // This is the fabric file (fabric/fabric.hpp).
  std::string file;
  // These hosts get ports on the switch. An empty list means all hosts.
  std::vector<uint32_t> hosts;
  // Each entry, such as "p0.h4=eth1", attaches one port of a host through a device other than
  // memif.
  std::vector<std::string> ports;
};
int run_switch(const SwitchOptions& options);

// Adds `mrc switch` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_switch(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
