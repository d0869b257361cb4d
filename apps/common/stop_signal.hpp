// SIGINT, SIGTERM and SIGHUP, as a request that a tool end in good order.
#pragma once

#include "base/time.hpp"

namespace mrc {

// From now on they only set a flag, and cut system calls short. SIGHUP stays ignored under nohup.
void catch_stop_signals();
bool asked_to_stop();
// Throws an Error that names the signal, if one has come.
void check_interruption();
// False if it was cut short.
bool sleep_unless_stopped(Duration time);

}  // namespace mrc
