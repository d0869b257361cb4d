// `mrc sim` runs the real transport code on a model of a fabric, in virtual time. A scenario's file
// gives the fabric, the workloads and the faults. The command fails if a QP fails or any byte
// arrives wrong.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct SimOptions {
  std::string file;
  bool json = false;
  // An HTML page with charts is written to this file, unless the name is empty.
  std::string report;
  // This is "mrc" or "roce". With `compare`, both run.
  std::string transport = "mrc";
  bool compare = false;
  // The remaining fields change the scenario; sim::Variation in sim/scenario.hpp explains them.
  std::optional<uint64_t> seed;
  double scale = 1;
  bool without_faults = false;
  bool baseline = false;
  std::optional<uint32_t> qps;
};
int simulate(const SimOptions& options);

// Adds `mrc sim` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_sim(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
