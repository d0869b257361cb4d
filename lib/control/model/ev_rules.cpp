// The rules of rules.hpp for EV profiles. An EV (entropy value) selects a path, and a profile is
// the set of EVs over which a QP sprays its packets.
#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "control/model/evs.hpp"
#include "control/model/transition.hpp"

namespace mrc::control {
namespace {

constexpr unsigned kShapeBits =
    MRC_CTL_EV_PROFILE_MODE | MRC_CTL_EV_PROFILE_FMT_ID | MRC_CTL_EV_PROFILE_COUNT;

void check_fields(const StoredEvProfile& profile, const FormatProfile* format) {
  if (profile.mode == MRC_CTL_EV_MODE_GEN && profile.fields.empty())
    throw Error(EINVAL, "generated EVs need fields");
  if (format != nullptr && profile.fields.size() > format->widths.size()) {
    throw Error(E2BIG, "the profile has {} fields, but its format has only {}",
                profile.fields.size(), format->widths.size());
  }
  for (size_t i = 0; i < profile.fields.size(); ++i) {
    const mrc_ctl_ev_field& field = profile.fields[i];
    if (format != nullptr && field.width > format->widths[i]) {
      throw Error(E2BIG, "field {} has {} bits, but only {} in the format", i, field.width,
                  format->widths[i]);
    }
    if (field.width == 0 ||
        static_cast<uint32_t>(std::bit_width(field.init_val | field.mask)) > field.width) {
      throw Error(EINVAL, "field {}: init_val and mask must fit its width, {}, which is at least 1",
                  i, field.width);
    }
    if (field.min_val > field.max_val ||
        static_cast<int>(std::bit_width(field.max_val)) > std::popcount(field.mask)) {
      throw Error(EINVAL,
                  "field {}: max_val must be at least min_val, and fit the {} bits of the mask", i,
                  std::popcount(field.mask));
    }
  }
}

void check_online(const State& state, const StoredEvProfile& profile) {
  if (state_in(state.formats, *profile.format) != MRC_CTL_PROFILE_ONLINE) {
    throw Error(EINVAL, "format {} must be ONLINE before a profile that uses it", *profile.format);
  }
  if (!profile.least_active || !profile.event_mask) {
    throw Error(EINVAL, "an EV profile needs ev_min_active and ev_event_mask to go ONLINE");
  }
  const path::EvFormat format = format_of(state.formats.at(*profile.format).mode);
  const auto evs = listed_or_generated_evs(state, profile, 1, 0);
  for (const auto& ev : evs) {
    if (!ev)
      throw Error(EINVAL, "an ONLINE profile has no unpopulated EV; fill them in with REPLACE_EV");
    if (!ev->fits(format))
      throw Error(EINVAL, "{} is not an EV of format {}", ev->to_string(), *profile.format);
    if (ev->outer_headers(format) != evs.front()->outer_headers(format)) {
      throw Error(EINVAL, "{} and {} differ in their use of the SRH; a profile's EVs must be alike",
                  ev->to_string(), evs.front()->to_string());
    }
  }
}

void set_attributes(StoredEvProfile& profile, const mrc_ctl_ev_profile_attr& change,
                    unsigned mask) {
  if ((mask & MRC_CTL_EV_PROFILE_MODE) != 0) {
    const unsigned mode = number_in(change.ev_mode);
    profile.mode = std::has_single_bit(mode) && mode <= MRC_CTL_EV_MODE_GEN ? change.ev_mode
                                                                            : mrc_ctl_ev_mode{};
  }
  if ((mask & MRC_CTL_EV_PROFILE_FMT_ID) != 0) profile.format = change.ev_fmt_profile_id;
  if ((mask & MRC_CTL_EV_PROFILE_COUNT) != 0) profile.count = change.ev_count;
  if ((mask & MRC_CTL_EV_PROFILE_MIN_ACTIVE) != 0) profile.least_active = change.ev_min_active;
  if ((mask & MRC_CTL_EV_PROFILE_EVENT_MASK) != 0) profile.event_mask = change.ev_event_mask;
  profile.explicit_evs.resize(
      profile.mode == MRC_CTL_EV_MODE_EXP ? std::min(profile.count, kMostEvsInProfile) : 0);
  if ((mask & MRC_CTL_EV_PROFILE_EV_FIELDS_OP) == 0) return;
  const auto& [op, fields, count] = change.ev_fields_op;
  if (number_in(op) != MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS)
    throw Error(EINVAL, "QUERY_FIELDS changes nothing; use the query call");
  const auto given = array_of(fields, count, "fields", kMostFields);
  profile.fields.assign(given.begin(), given.end());
}

// Applies one entry of an EV operation. If this throws, the profile is unchanged.
void apply_entry(const State& state, StoredEvProfile& profile, path::Plane planes,
                 std::span<const MaybeEv> evs, bool replaces, const mrc_ctl_ev_op_entry& entry) {
  const unsigned wanted = number_in(entry.state);
  if (wanted != MRC_CTL_EV_GOOD && wanted != MRC_CTL_EV_DENIED && !(replaces && wanted == 0)) {
    throw Error(EINVAL, "a controller can make an EV GOOD or DENIED, and nothing else");
  }
  check_mask(entry.flags, MRC_CTL_EV_OP_F_ALL_COPIES);
  const MaybeEv subject = replaces ? name_of(entry.ev_new, planes) : name_of(entry.ev, planes);
  const size_t place = place_of(evs, entry.ev);
  if (!subject && (!replaces || profile.online))
    throw Error(EINVAL, "the entry's EV is unpopulated");
  if (replaces) {
    if (const auto format = state.formats.find(*profile.format);
        subject && format != state.formats.end()) {
      const path::EvFormat kind = format_of(format->second.mode);
      if (!subject->fits(kind) ||
          (profile.online && subject->outer_headers(kind) != evs[place]->outer_headers(kind))) {
        throw Error(EINVAL, "{} does not fit format {}, or the SRH of the other EVs",
                    subject->to_string(), format->first);
      }
    }
    const auto first = profile.explicit_evs.begin() + static_cast<ptrdiff_t>(place);
    const MaybeEv old = *first;
    std::replace(first, entry.flags != 0 ? profile.explicit_evs.end() : first + 1, old, subject);
  }
  if (subject && wanted == MRC_CTL_EV_DENIED) profile.denied.insert(*subject);
  if (subject && wanted != MRC_CTL_EV_DENIED) profile.denied.erase(*subject);
}

// Applies the entries of an EV operation in order. Stops at the first that fails, and returns its
// error.
std::optional<Error> apply_ev_operation(const State& state, const config::DeviceConfig& device,
                                        uint64_t id, StoredEvProfile& profile,
                                        const mrc_ctl_ev_profile_attr& change) {
  const auto& [op, entries, count] = change.ev_op;
  const bool replaces = number_in(op) == MRC_CTL_EV_OP_REPLACE_EV;
  if (!replaces && number_in(op) != MRC_CTL_EV_OP_MODIFY_EV_STATE)
    throw Error(EINVAL, "the EV operation changes nothing; use the query call");
  if (replaces && profile.mode != MRC_CTL_EV_MODE_EXP)
    throw Error(EINVAL, "only explicit EVs can be replaced");
  const auto evs = evs_of(state, device, id);
  for (const auto& entry : array_of(entries, count, "entries", kMostEvs)) {
    try {
      apply_entry(state, profile, device.planes(), replaces ? profile.explicit_evs : evs, replaces,
                  entry);
    } catch (const Error& error) {
      return Error(error.code(), "entry {}: {}", &entry - entries, error.what());
    }
  }
  return std::nullopt;
}

}  // namespace

uint32_t evs_taken(const State& state) {
  uint32_t taken = 0;
  for (const auto& [id, profile] : state.ev_profiles) taken += profile.count;
  return taken;
}

void check(const State& state, const StoredEvProfile& profile) {
  const bool is_auto = profile.mode == MRC_CTL_EV_MODE_AUTO;
  if (profile.mode == mrc_ctl_ev_mode{})
    throw Error(EINVAL, "an EV profile needs a mode: AUTO, EXP or GEN");
  if (!is_auto && (!profile.format || profile.count == 0))
    throw Error(EINVAL, "explicit and generated EVs need a format and a count");
  if (profile.count > kMostEvsInProfile || evs_taken(state) > kMostEvs ||
      profile.fields.size() > kMostFields) {
    throw Error(E2BIG, "a profile may have {} EVs and {} fields, and all profiles together {} EVs",
                kMostEvsInProfile, kMostFields, kMostEvs);
  }
  if (profile.explicit_evs.size() != (profile.mode == MRC_CTL_EV_MODE_EXP ? profile.count : 0)) {
    throw Error(EINVAL, "the number of explicit EVs differs from the profile's count");
  }
  if ((profile.event_mask.value_or(0) & ~(MRC_CTL_EV_GOOD | MRC_CTL_EV_ASSUMED_BAD)) != 0) {
    throw Error(EINVAL, "ev_event_mask may have GOOD and ASSUMED_BAD only");
  }
  if (!is_auto && profile.least_active > profile.count)
    throw Error(EINVAL, "ev_min_active is more than the {} EVs", profile.count);
  check_fields(profile, nullptr);
  if (is_auto || !profile.online) return;
  if (const auto format = state.formats.find(*profile.format); format != state.formats.end())
    check_fields(profile, &format->second);
  check_online(state, profile);
}

void modify(State& state, const config::DeviceConfig& device, uint64_t id,
            const mrc_ctl_ev_profile_attr& change, unsigned mask) {
  check_ev_mask(mask);
  const bool was_online = state_in(state.ev_profiles, id) == MRC_CTL_PROFILE_ONLINE;
  std::optional<Error> failure;
  const auto apply = [&](StoredEvProfile& profile, bool /*is_new*/) {
    // The profile goes ONLINE last, once its EVs are filled in.
    const bool goes_online = std::exchange(profile.online, profile.online && was_online);
    set_attributes(profile, change, mask);
    check(state, profile);
    if (profile.mode != MRC_CTL_EV_MODE_AUTO &&
        state_in(state.formats, *profile.format) == MRC_CTL_PROFILE_ONLINE) {
      check_fields(profile, &state.formats.at(*profile.format));
    }
    if ((mask & MRC_CTL_EV_PROFILE_EV_OP) != 0)
      failure = apply_ev_operation(state, device, id, profile, change);
    if (!failure) profile.online = goes_online;
    check(state, profile);

    const auto evs = evs_of(state, device, id);
    if (profile.mode == MRC_CTL_EV_MODE_AUTO &&
        profile.least_active > (profile.count != 0 ? profile.count : evs.size())) {
      throw Error(EINVAL, "ev_min_active is more than the profile's EVs");
    }
    std::erase_if(profile.denied, [&](const path::EvName& name) {
      return std::count(evs.begin(), evs.end(), name) == 0;
    });
  };
  make_transition(state.ev_profiles, id, change, mask, kShapeBits | MRC_CTL_EV_PROFILE_MIN_ACTIVE,
                  apply);
  if (failure) throw PartialChange(*failure);
}

}  // namespace mrc::control
