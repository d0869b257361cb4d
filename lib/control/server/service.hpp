#pragma once

#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

// Takes the device's lock.
Target target_of(runtime::Device& device);

// Starts the device, if it has not started. From then on this process follows the controller's
// state, and answers `mrc stat`, `ctl` and `map`. Needs the device's lock.
void start(runtime::Device& device);

}  // namespace mrc::control
