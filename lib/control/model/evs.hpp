// Expands a stored EV profile into its EVs. An EV (entropy value) is the header bits that select a
// packet's path. A profile lists its EVs (explicit, or EXP), generates them by counting through a
// range of values for each bit field (GEN), or takes them from the config file's routing (AUTO).
// Every process computes the same EVs from one profile.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "config/device_config.hpp"
#include "control/model/state.hpp"
#include "link/policy.hpp"

namespace mrc::control {

// A path::EvName is an EV's plane and bits. An empty value is an entry of an explicit profile that
// the controller has not filled in yet, which the API calls unpopulated.
using MaybeEv = std::optional<path::EvName>;

// Converts the API's format mode: UDP (a source port), STEV (a structured EV) or SRV6. Throws
// EINVAL for any other value.
path::EvFormat format_of(const mrc_ctl_ev_fmt_mode& mode);
// Returns how many bits an EV of this format has.
unsigned bits_in(path::EvFormat format);

// These two convert an EV from and to the API's form, in which port 1 is plane 0 and an EV of all
// zeros is unpopulated. name_of() throws if any other EV has a port outside 1 to `planes`.
MaybeEv name_of(const mrc_ctl_ev& ev, path::Plane planes);
mrc_ctl_ev to_api(const MaybeEv& ev);
// Returns the index of the first EV that equals `wanted`, or throws ENOENT.
size_t place_of(std::span<const MaybeEv> evs, const mrc_ctl_ev& wanted);

// Returns the EVs of an explicit or generated profile. Only a generated profile uses the other
// arguments: its EVs are dealt to the `planes` planes in turn, and `seed` chooses where each field
// starts counting. The result is empty if the profile's format is missing from `state`, or has
// fewer fields than the profile.
std::vector<MaybeEv> listed_or_generated_evs(const State& state, const StoredEvProfile& profile,
                                             path::Plane planes, uint64_t seed);
// Returns the EVs of EV profile `id`, which must exist, in any mode. For an AUTO profile these are
// the EVs for the most distant peers, including the backup EVs, which a QP holds in reserve to
// replace bad EVs.
std::vector<MaybeEv> evs_of(const State& state, const config::DeviceConfig& device, uint64_t id);
// Returns the EVs of an ONLINE profile, in the form that an engine uses: an AUTO profile has one
// set of EVs for each distance to a peer, and any other profile has a single set. The distance is
// the highest tier of switches that a packet must cross (path::Reach). The result is empty if the
// profile has no EV on this device's planes.
transport::EvPlan plan_of(const State& state, const config::DeviceConfig& device, uint64_t id);

}  // namespace mrc::control
