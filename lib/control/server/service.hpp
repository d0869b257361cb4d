// The control server that runs inside every process that has started the device. The server applies
// the stored profiles, disabled ports and denials to the engines, and answers `mrc stat`, `mrc ctl`
// and `mrc map` on a Unix socket. Only the process's own user and root may connect.
#pragma once

#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

// Returns the name, config and state file by which controllers know this process's device. This
// function takes the first engine's lock, so the caller must hold no engine's lock.
Target target_of(runtime::Device& device);

// Starts the device and the control server, unless they have started. Unlike target_of(), this
// function needs the caller to hold the device's lock (the locks of all engines). If the socket
// cannot be created or the state file cannot be read, the device logs a warning and runs without
// it.
void start(runtime::Device& device);
// Returns whether start() has succeeded. The caller needs no lock.
bool has_started();

}  // namespace mrc::control
