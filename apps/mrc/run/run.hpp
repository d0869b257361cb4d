// `mrc run` runs an unmodified verbs program with mrc0 among its devices. A route is a way of
// loading libmrc into that program: LD_PRELOAD, a stand-in for libibverbs, or a provider plug-in.
// run() execs the program, and so never returns; it throws an Error if the program cannot be
// started.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

// kAuto combines kPreload and kStandin. Preloading misses a program that dlopens libibverbs, and
// the stand-in misses a program with an RPATH.
enum class RunRoute : uint8_t { kAuto, kPreload, kStandin, kProvider };
struct RunOptions {
  RunRoute route = RunRoute::kAuto;
  // These faults are injected on the program's ports; config/faults.hpp gives their form.
  std::vector<std::string> faults;
  // Unless this is empty, the program's frames are recorded in this file.
  std::string pcap;
  // These two are on by default only where they can hide no real RDMA device.
  std::optional<bool> rdma_cm;
  std::optional<bool> variables;
  // This is the program and its arguments.
  std::vector<std::string> command;
};
int run(const RunOptions& options);

// Adds `mrc run` to `app`. Parsing sets `chosen` if the command line names this subcommand.
// `program` is the program to run and its arguments: argv from end_of_our_arguments() on.
void add_run(CLI::App& app, Action& chosen, std::vector<std::string> program);

// Returns the index in argv at which the program of `mrc run` starts, or argc for any other
// subcommand. The arguments from there on belong to that program, even if they look like our flags.
int end_of_our_arguments(int argc, char** argv);

}  // namespace mrc::cli
