// Translates the controller's stored state into the transport::Policy that an engine applies: the
// denied paths, the disabled ports, and the profiles of EVs (entropy values, which select paths)
// and of congestion control.
#pragma once

#include <string>
#include <string_view>

#include "config/device_config.hpp"
#include "control/model/state.hpp"
#include "link/policy.hpp"

namespace mrc::control {

// Adds a plane, switch, host port, link or EV to the denylist, and returns the name in its stored,
// canonical spelling. Examples of the five are "p0", "p0.t1.1", "p0.h1", "p0.t0.0-t1.1" and
// "p0/0x4001c000". Throws if the device's fabric has nothing of that name.
std::string add_denial(path::Denylist& denylist, const config::DeviceConfig& device,
                       std::string_view name);
// Returns whether the denials and disabled ports in `state` leave this node at least one plane on
// which it can reach a T1 switch. Denials further along a path depend on the peer, and are ignored.
bool leaves_a_plane(const State& state, const config::DeviceConfig& device);

// Builds one engine's policy. `congestion` supplies the settings that a congestion control profile
// leaves at 0. `before` is the engine's current policy: an unchanged EV profile is shared with
// `before`, and so keeps its counters and its EVs' health. Denials and profiles that no longer fit
// the config file, because the file has been edited since they were stored, are left out.
transport::Policy policy_of(const State& state, const config::DeviceConfig& device,
                            const congestion::CcSettings& congestion,
                            const transport::Policy& before);

}  // namespace mrc::control
