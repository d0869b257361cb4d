// The layout of --help. CLI11 follows each flag with its C++ type and its checks, as in
// "UINT:INT in [1 - 64]". This layout puts a placeholder there, and says the rest in words after
// the flag's description.
#pragma once

#include "mrc/shared/action.hpp"

namespace mrc::cli {

// Subcommands inherit the layout when they are added, so call this first.
void use_plain_help(CLI::App& app);

}  // namespace mrc::cli
