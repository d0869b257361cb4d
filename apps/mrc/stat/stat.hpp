// `mrc stat` shows the counters of the running processes that have MRC ports, which it reads from
// their control sockets. Rates come from two samples, so the first output takes one interval,
// except with --prometheus.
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
  bool watch = false;
  bool evs = false;
  bool all_devices = false;
  std::optional<int> process;
  uint32_t most_qps = 16;
  Duration interval = 1s;
  std::string output;
};
int show_status(const StatOptions& options);

// Adds `mrc stat` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_stat(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
