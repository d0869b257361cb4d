// Turns SIGINT, SIGTERM and SIGHUP into a request that a tool end in good order. The handler only
// sets a flag, so every loop that may run for long must call asked_to_stop() or
// check_interruption().
#pragma once

#include "base/time.hpp"

namespace mrc {

// Installs the handler. A signal then also interrupts blocking system calls. SIGHUP stays ignored
// under nohup.
void catch_stop_signals();
bool asked_to_stop();
// Throws an Error with EINTR if a signal has come. The message is kInterrupted and the rest of the
// signal's name. The perf tools recognise a peer's message by that text, so it must not change.
constexpr const char* kInterrupted = "interrupted by SIG";
void check_interruption();
// Returns false if a stop signal came before the time was over.
bool sleep_unless_stopped(Duration time);

}  // namespace mrc
