// From the stored state to what an engine follows.
#pragma once

#include <string>
#include <string_view>

#include "config/device_config.hpp"
#include "control/model/state.hpp"
#include "link/policy.hpp"

namespace mrc::control {

// Adds a plane, switch, host port, link or EV, and returns its name as it is stored. Throws if the
// device knows no such thing.
std::string add_denial(path::Denylist& denylist, const config::DeviceConfig& device,
                       std::string_view name);
// Whether this node would still have a plane, as far as can be told without knowing the peer.
bool leaves_a_plane(const State& state, const config::DeviceConfig& device);

// Profiles that are as in `before` are shared with it, and so keep their counts and their health.
// What the config file no longer has a place for is left out.
transport::Policy policy_of(const State& state, const config::DeviceConfig& device,
                            const congestion::CcSettings& congestion,
                            const transport::Policy& before);

}  // namespace mrc::control
