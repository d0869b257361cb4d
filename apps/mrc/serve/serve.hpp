// `mrc serve` owns the device's ports until a signal stops it, and lets up to 64 processes use
// them.
#pragma once

#include <string>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct ServeOptions {
  // Each of these cores forwards for a share of the ports.
  std::string cores;
  // These two are the socket's group, by name or number, and its mode in octal.
  std::string group;
  std::string mode = "660";
};
int serve_ports(const ServeOptions& options);

// Adds `mrc serve` to `app`. Parsing sets `chosen` if the command line names this subcommand.
void add_serve(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
