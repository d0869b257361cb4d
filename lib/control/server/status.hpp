// The JSON reports that a running process gives about its device: counters, planes, QPs and EVs
// (entropy values, which select paths). `mrc stat` prints them. An engine is locked only while its
// data is copied, a few QPs at a time, so that a report hardly disturbs the traffic. The caller
// must hold no engine's lock.
#pragma once

#include "control/model/json.hpp"
#include "control/model/target.hpp"
#include "runtime/device.hpp"

namespace mrc::control {

// Returns this process's pid and program name, and its device's name, address and config file.
Json identity_of(const Target& target);
// Returns the full report. Of the QPs, it lists only the `most_qps` that have moved the most bytes.
Json status_of(runtime::Device& device, const Target& target, size_t most_qps);
// Returns the ids of the profiles that QPs are using, under the JSON keys "ev" for EV profiles and
// "cc" for congestion control profiles.
Json profiles_in_use(runtime::Device& device);

// Names the highest part of an EV's path from this node. In two tiers that is a T1, as in "p0.t1.3"
// for T1 number 3 of plane 0. If the EV also selects a T2, the result names the link from the T1 to
// that T2. Returns "" if the config file does not describe the fabric's topology (`mrc plan` writes
// files that do), or the EV names no switch in that topology.
std::string switches_above(const config::DeviceConfig& device, const path::EvName& ev);

}  // namespace mrc::control
