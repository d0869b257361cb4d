// What a running device tells of itself. The engines are stopped only to copy, a few QPs at a time.
#pragma once

#include "control/model/json.hpp"
#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

Json identity_of(const Target& target);
// With the QPs that have moved the most bytes.
Json status_of(runtime::Device& device, const Target& target, size_t most_qps);
// The ids under "ev" and "cc".
Json profiles_in_use(runtime::Device& device);

// The switches that an EV of a planned fabric leads up to from this node, as in "p0.t1.3"; or "".
std::string switches_above(const config::DeviceConfig& device, const path::EvName& ev);

}  // namespace mrc::control
