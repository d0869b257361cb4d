// `mrc help [SUBCOMMAND...]` prints the same text as --help does for that subcommand.
#pragma once

#include "mrc/shared/action.hpp"

namespace mrc::cli {

// Adds `help` to `app`, and to each of its subcommands that has subcommands of its own. Call this
// after all the others have been added. Parsing sets `chosen` if the command line names `help`.
void add_help(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
