// `mrc stat` shows the counters of the running processes that have MRC ports, which it reads from
// their control sockets. Rates come from two samples, so the first output comes after one interval.
// With --prometheus it comes at once, because Prometheus works out rates itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.hpp"
#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct StatOptions {
  bool json = false;
  bool prometheus = false;
  // A new sample is shown after every interval, until a stop signal comes.
  bool watch = false;
  // The text lists every EV, and not only those that lose packets or are out of use.
  bool evs = false;
  // Normally the processes of the selected device are shown, and those that have a config file of
  // their own (see shared/other_devices.hpp). `names_device` says that --config was given, which
  // leaves out the latter. `all_devices` shows those of every device, and `process` shows the one
  // with that process id, whichever device it uses.
  bool names_device = false;
  bool all_devices = false;
  std::optional<int> process;
  // Only this many of each process's busiest QPs are listed.
  uint32_t most_qps = 16;
  Duration interval = 1s;
  // Each sample replaces this file. If the name is empty, samples go to stdout.
  std::string output;
};
int show_status(const StatOptions& options);

// Adds `mrc stat` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_stat(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
