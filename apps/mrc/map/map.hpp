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
  // The host probes for this long before it reports.
  Duration duration = 2s;
  // A probe counts as lost after this time (--patience).
  Duration timeout = 250ms;
  // With --follow, the host repeats that until a stop signal comes, and prints the findings when
  // they change. The exit status is then 0 even after a fault.
  bool follow = false;
  // Hosts normally divide the T1 switches among them. With --all, this host probes every T1.
  bool every_t1 = false;
  bool json = false;
  // With --deny, each fault is stored as a denial on this device, until `mrc ctl allow` lifts it. A
  // denial that would leave no plane is not made.
  bool deny = false;
  // With --merge, the counts come from these files of `mrc map --json`, and no probe is sent.
  std::vector<std::string> merged;
  // With --simulate, the counts come from a simulation of the fabric in this file.
  std::string simulated;
  // With --report, an HTML page that draws the fabric is written to this file.
  std::string report;
};
int map_fabric(const MapOptions& options);

// Adds `mrc map` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_map(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
