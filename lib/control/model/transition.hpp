// The state machine that the three kinds of controller profile share. A profile moves between INIT,
// OFFLINE and ONLINE one step at a time, and some attributes cannot change while it is ONLINE.
#pragma once

#include <algorithm>
#include <array>

#include "control/model/rules.hpp"

namespace mrc::control {

// Moves profile `id` to the state that `change` asks for. Unless that state is INIT, `apply` then
// receives the profile, already in its new state, and whether the profile is new.
template <typename Kind, typename Change, typename Apply>
void make_transition(std::map<uint64_t, Kind>& profiles, uint64_t id, const Change& change,
                     unsigned mask, unsigned fixed_while_online, Apply apply) {
  constexpr std::array kNames{"INIT", "OFFLINE", "ONLINE"};
  const unsigned from = state_in(profiles, id);
  const unsigned to =
      (mask & MRC_CTL_EV_PROFILE_STATE) != 0 ? number_in(change.profile_state) : from;
  if ((mask & MRC_CTL_EV_PROFILE_CUR_STATE) != 0 && number_in(change.cur_profile_state) != from) {
    throw Error(EINVAL, "profile {} is {}, which differs from cur_profile_state", id,
                kNames.at(from));
  }
  if (to >= kNames.size() || std::max(from, to) - std::min(from, to) > 1) {
    throw Error(EINVAL, "profile {} is {}, and moves one step at a time: INIT, OFFLINE, ONLINE", id,
                kNames.at(from));
  }
  if (to == MRC_CTL_PROFILE_INIT) {
    if ((mask & ~kStateBits) != 0)
      throw Error(EINVAL, "a profile in INIT has no attributes; move {} to OFFLINE with them", id);
    profiles.erase(id);
    return;
  }
  if (from == MRC_CTL_PROFILE_ONLINE && to == from && (mask & fixed_while_online) != 0) {
    throw Error(EINVAL, "the attributes {:#x} cannot change while profile {} is ONLINE",
                mask & fixed_while_online, id);
  }
  if (from == MRC_CTL_PROFILE_INIT && profiles.size() >= kMostProfiles) {
    throw Error(ENOMEM, "the device has its limit of {} profiles of this kind; move one to INIT",
                kMostProfiles);
  }
  Kind& profile = profiles[id];
  profile.online = to == MRC_CTL_PROFILE_ONLINE;
  if ((mask & kVendorBit) != 0) profile.vendor = std::to_array(change.vendor_cfg);
  apply(profile, from == MRC_CTL_PROFILE_INIT);
}

}  // namespace mrc::control
