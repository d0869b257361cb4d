// `mrc doctor` checks the config, the host and the network, and prints a remedy for each fault. It
// changes no setting, but it starts the ports for a moment if no process has them.
#pragma once

#include <optional>
#include <string>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct DoctorOptions {
  std::string peer;
  std::optional<std::string> report;  // An empty name means mrc-report.txt.
};
int doctor(const DoctorOptions& options);

// Adds `mrc doctor` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_doctor(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
