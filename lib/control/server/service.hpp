// The control server that runs inside every process that has started the device. Its thread applies
// the controller's stored state to the engines, and answers `mrc stat`, `mrc ctl` and `mrc map` on
// a Unix socket. Only the process's own user and root may connect.
#pragma once

#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

// This function takes the device's lock, so the caller must not hold it.
Target target_of(runtime::Device& device);

// Starts the device and the control server, unless they have started. The caller holds the device's
// lock.
void start(runtime::Device& device);

}  // namespace mrc::control
