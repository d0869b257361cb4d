#pragma once

namespace mrc::perf {

// From now on SIGINT, SIGTERM and SIGHUP only set a flag, and cut system calls short.
void catch_signals();
// Throws an Error if one of them has come.
void check_interruption();

}  // namespace mrc::perf
