// The JSON reports that a running process gives about its device: counters, planes, QPs and EVs
// (entropy values, which select paths). `mrc stat` prints them. An engine is locked only while its
// data is copied, a few QPs at a time.
#pragma once

#include "control/model/json.hpp"
#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

Json identity_of(const Target& target);
// The report lists the `most_qps` QPs that have moved the most bytes.
Json status_of(runtime::Device& device, const Target& target, size_t most_qps);
// Returns the ids of the profiles that QPs are using, under the keys "ev" and "cc".
Json profiles_in_use(runtime::Device& device);

// Names the switches that an EV leads up to from this node, as in "p0.t1.3". Returns "" if the
// fabric has no plan, or the EV does not fit the plan.
std::string switches_above(const config::DeviceConfig& device, const path::EvName& ev);

}  // namespace mrc::control
