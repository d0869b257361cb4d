// Expands a stored EV profile into its EVs. An EV (entropy value) is the header bits that select a
// packet's path. A profile lists its EVs (explicit), generates them from ranges of fields, or takes
// them from the config file's routing (AUTO). Every process computes the same EVs from one profile.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "config/device_config.hpp"
#include "control/model/state.hpp"
#include "link/policy.hpp"

namespace mrc::control {

// An empty value is an unpopulated entry of an explicit profile.
using MaybeEv = std::optional<path::EvName>;

// Throws unless the mode is UDP, STEV or SRV6.
path::EvFormat format_of(const mrc_ctl_ev_fmt_mode& mode);
unsigned bits_in(path::EvFormat format);

// Converts an EV from the API's form. Throws unless its port is from 1 to `planes`.
MaybeEv name_of(const mrc_ctl_ev& ev, path::Plane planes);
mrc_ctl_ev to_api(const MaybeEv& ev);
// Returns the index of the first EV that equals `wanted`, or throws ENOENT.
size_t place_of(std::span<const MaybeEv> evs, const mrc_ctl_ev& wanted);

// Returns the EVs of an explicit or generated profile. A generated profile has none until its
// format has the fields.
std::vector<MaybeEv> listed_or_generated_evs(const State& state, const StoredEvProfile& profile,
                                             path::Plane planes, uint64_t seed);
// Returns the EVs of any profile. The list for an AUTO profile includes its backup EVs.
std::vector<MaybeEv> evs_of(const State& state, const config::DeviceConfig& device, uint64_t id);
// Returns the EVs of an ONLINE profile, in the form that an engine uses. The result is empty if the
// profile has no EV on this device's planes.
transport::EvPlan plan_of(const State& state, const config::DeviceConfig& device, uint64_t id);

}  // namespace mrc::control
