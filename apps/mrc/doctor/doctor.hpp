// `mrc doctor` checks the config, the host and the network, and prints a remedy for each fault. It
// changes no setting, but it starts the ports for a moment if no running process is using them.
#pragma once

#include <optional>
#include <string>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct DoctorOptions {
  // Unless this is empty, it is the IP address of another host's device, which the doctor probes
  // over each plane.
  std::string peer;
  // If this is set, the doctor also writes a file for a bug report. An empty name means
  // mrc-report.txt.
  std::optional<std::string> report;
};
// Returns the exit status: 2 for a bad config, 1 if another check fails, and otherwise 0.
int doctor(const DoctorOptions& options);

// Adds `mrc doctor` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_doctor(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
