// `mrc map` locates faulty links and switches in an SRv6 fabric. It sends probes on loops that lead
// through chosen switches and back to this host, and infers the faults from the loops that lose
// probes. The exit status is 1 if it finds a fault.
#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"
#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct MapOptions {
  Duration duration = 2s;
  Duration timeout = 250ms;  // This is the flag --patience.
  bool follow = false;
  bool every_t1 = false;  // This is the flag --all.
  bool json = false;
  bool deny = false;
  std::vector<std::string> merged;
  std::string simulated;
  std::string report;
};
int map_fabric(const MapOptions& options);

// Adds `mrc map` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_map(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
