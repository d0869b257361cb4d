// The EVs that a profile comes to. Every process works out the same ones.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "config/device_config.hpp"
#include "control/model/state.hpp"
#include "link/policy.hpp"

namespace mrc::control {

using MaybeEv = std::optional<path::EvName>;  // nothing: unpopulated

// Throws unless it is one of the three.
path::EvFormat format_of(const mrc_ctl_ev_fmt_mode& mode);
unsigned bits_in(path::EvFormat format);

// Throws if its port is not one of `planes`.
MaybeEv name_of(const mrc_ctl_ev& ev, path::Plane planes);
mrc_ctl_ev to_api(const MaybeEv& ev);
// The first that is equal. Throws ENOENT.
size_t place_of(std::span<const MaybeEv> evs, const mrc_ctl_ev& wanted);

// Of an explicit or generated profile. None are generated until the format has the fields.
std::vector<MaybeEv> whole_paths(const State& state, const StoredEvProfile& profile,
                                 path::Plane planes, uint64_t seed);
// Of any profile. Those of AUTO include their backups.
std::vector<MaybeEv> evs_of(const State& state, const config::DeviceConfig& device, uint64_t id);
// Of one that is ONLINE. Empty if it has no EV on this device's planes.
transport::EvPlan plan_of(const State& state, const config::DeviceConfig& device, uint64_t id);

}  // namespace mrc::control
