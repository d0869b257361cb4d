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

// Adds the thing called `name` to the denylist, and returns the name in the canonical spelling that
// State::denied stores. Throws EINVAL if the device's fabric has no such thing.
//
// A name is that of a plane ("p0"), a switch ("p0.t1.1" is T1 number 1 of plane 0), a host's port
// ("p0.h1"), a link ("p0.t0.0-t1.1") or an EV ("p0/0x4001c000"). Switches, ports and links have
// names only if the config file describes the topology.
std::string add_denial(path::Denylist& denylist, const config::DeviceConfig& device,
                       std::string_view name);
// Returns whether the denials and disabled ports in `state` leave this node at least one plane on
// which it can reach a T1 switch. Denials further along a path are ignored, because their effect
// depends on the peer, and so are denials of single EVs. The tools use this check so as not to cut
// a node off.
bool leaves_a_plane(const State& state, const config::DeviceConfig& device);

// Builds one engine's policy, with the profiles that are ONLINE. `congestion` is the engine's own
// settings, which supply each parameter that a congestion control profile leaves at 0. `before` is
// the engine's current policy: an unchanged EV profile is shared with `before`, and so keeps its
// counters and its EVs' health. Denials and profiles that no longer fit the config file, because
// the file has been edited since they were stored, are left out.
transport::Policy policy_of(const State& state, const config::DeviceConfig& device,
                            const congestion::CcSettings& congestion,
                            const transport::Policy& before);

}  // namespace mrc::control
