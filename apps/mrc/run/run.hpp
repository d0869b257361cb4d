// `mrc run` runs an unmodified verbs program with mrc0 among its devices. A route is a way of
// loading libmrc into that program: LD_PRELOAD, a stand-in for libibverbs, or a provider plug-in.
// run() execs the program, and so never returns.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

enum class RunRoute : uint8_t { kAuto, kPreload, kStandin, kProvider };
struct RunOptions {
  RunRoute route = RunRoute::kAuto;
  std::vector<std::string> faults;
  std::string pcap;
  std::vector<std::string> command;
};
int run(const RunOptions& options);

// Adds `mrc run` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_run(CLI::App& app, Action& chosen, std::vector<std::string> program);

// Returns the index in argv at which the program of `mrc run` starts, or argc for any other
// subcommand. The arguments from there on belong to that program, even if they look like our flags.
int end_of_our_arguments(int argc, char** argv);

}  // namespace mrc::cli
