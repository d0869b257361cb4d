// An Action is a subcommand of `mrc` that is ready to run, with its options parsed. It returns the
// exit status, or throws an Error. CLI::App is the command-line parser of the CLI11 library. This
// header only declares that class, because CLI11 takes long to compile.
#pragma once

#include <functional>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace mrc::cli {

using Action = std::function<int()>;

}  // namespace mrc::cli
