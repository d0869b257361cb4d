// The outermost layer of each perf tool, which turns an exception into a message and an exit
// status. The status is 0 on success, 2 for bad usage (an Error with EINVAL), and 1 for any other
// failure.
#pragma once

#include <functional>

namespace mrc::perf {

// Installs the handler for SIGINT, SIGTERM and SIGHUP (see common/stop_signal.hpp), runs `body`,
// and returns the exit status. `name` prefixes messages.
int run_program(const char* name, const std::function<void()>& body) noexcept;

}  // namespace mrc::perf
