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

// Adds a plane, switch, host port, link or EV to the denylist, and returns the name in the form in
// which it is stored. Throws if the name means nothing on this device.
std::string add_denial(path::Denylist& denylist, const config::DeviceConfig& device,
                       std::string_view name);
// Returns whether this node would still have a usable plane, as far as can be told without knowing
// the peer.
bool leaves_a_plane(const State& state, const config::DeviceConfig& device);

// An EV profile that is the same as in `before` is shared with `before`, and so keeps its counters
// and its EVs' health. Denials and profiles that no longer fit the config file are left out.
transport::Policy policy_of(const State& state, const config::DeviceConfig& device,
                            const congestion::CcSettings& congestion,
                            const transport::Policy& before);

}  // namespace mrc::control
