// The state machine that a controller's EV, EV format and congestion control profiles share. A
// profile moves between INIT (it does not exist), OFFLINE (it is being set up) and ONLINE (QPs can
// use it) one step at a time, and some attributes cannot change while it is ONLINE.
#pragma once

#include <algorithm>
#include <array>

#include "control/model/rules.hpp"

namespace mrc::control {

// Moves profile `id` to the state that `change` asks for, or keeps its state if `mask` asks for no
// state. `change` is the API's attribute structure, and `mask` says which of its attributes apply.
// `fixed_while_online` has the mask bits that are refused if the profile is ONLINE and stays so.
//
// A move to INIT erases the profile. Otherwise this function sets the profile's state and vendor
// bytes, and then calls `apply(profile, is_new)`, which must set and check the other attributes.
// `is_new` says that the profile was in INIT. If `apply` throws, nothing is undone.
//
// The two MRC_CTL_EV_PROFILE_* bits used here have the same values for all kinds of profile.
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
