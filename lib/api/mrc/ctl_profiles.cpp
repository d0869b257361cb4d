// The functions of mrc_ctl.h that modify and query profiles. The three kinds of profile are EV
// formats, sets of EVs (entropy values, which select paths), and congestion control settings.
#include <algorithm>
#include <span>
#include <utility>

#include "api/mrc/controlled.hpp"
#include "control/model/evs.hpp"
#include "control/model/rules.hpp"

using namespace mrc;
using namespace mrc::api;

namespace {

// Returns the first `needed` entries of the caller's array, and sets `count` to `needed`. Throws
// E2BIG if the array is shorter.
template <typename T>
std::span<T> room_for(size_t needed, T* first, int& count, const char* name) {
  const auto room = control::array_of(first, count, name, SIZE_MAX);
  count = static_cast<int>(needed);
  if (room.size() < needed) throw Error(E2BIG, "{} needs room for {} entries", name, needed);
  return room.first(needed);
}

// Fills in the profile's state and vendor bytes, and returns the profile. A profile in INIT reads
// as all zeros.
template <typename Kind, typename Attr>
Kind query_common(const std::map<uint64_t, Kind>& profiles, uint64_t id, Attr& attr,
                  unsigned mask) {
  Kind profile = profiles.contains(id) ? profiles.at(id) : Kind();
  if ((mask & control::kStateBits) != 0)
    attr.profile_state = attr.cur_profile_state = control::state_in(profiles, id);
  if ((mask & control::kVendorBit) != 0) std::ranges::copy(profile.vendor, attr.vendor_cfg);
  return profile;
}

void query_evs(const control::Target& target, const control::State& state, uint64_t id,
               std::span<const control::MaybeEv> evs, mrc_ctl_ev_profile_attr& attr) {
  auto& [op, entries, count] = attr.ev_op;
  const bool lists = control::number_in(op) == MRC_CTL_EV_OP_QUERY_EV_ARRAY;
  if (!lists && control::number_in(op) != MRC_CTL_EV_OP_QUERY_EV_STATE)
    throw Error(EINVAL, "the operation in attr is not a query; use the modify call");
  const auto wanted = lists ? room_for(evs.size(), entries, count, "entries")
                            : control::array_of(entries, count, "entries", control::kMostEvs);
  const auto bad = control::assumed_bad(target, id);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const control::MaybeEv& ev = evs[lists ? i : control::place_of(evs, wanted[i].ev)];
    wanted[i].ev = control::to_api(ev);
    wanted[i].state =
        !ev ? MRC_CTL_EV_UNKNOWN
        : state.ev_profiles.at(id).denied.contains(*ev) || state.denied.contains(ev->to_string())
            ? MRC_CTL_EV_DENIED
        : bad.contains(*ev) ? MRC_CTL_EV_ASSUMED_BAD
                            : MRC_CTL_EV_GOOD;
  }
}

}  // namespace

MRC_EXPORT int mrc_ctl_modify_ev_fmt_profile(mrc_context* context, uint64_t id,
                                             mrc_ctl_ev_fmt_profile_attr* attr, int attr_mask) {
  // The API also lets a caller query a format's fields through the modify call.
  if (attr != nullptr && attr_mask == MRC_CTL_EV_FMT_PROFILE_OP &&
      control::number_in(attr->ev_fmt_op.op) == MRC_CTL_EV_FMT_OP_QUERY_FIELDS) {
    return mrc_ctl_query_ev_fmt_profile(context, id, attr, attr_mask);
  }
  return or_minus_one(__func__, [&] {
    control::change_state(target_of(context), [&](control::State& state) {
      modify(state, id, required(attr, "attr"), static_cast<unsigned>(attr_mask));
    });
  });
}

MRC_EXPORT int mrc_ctl_query_ev_fmt_profile(mrc_context* context, uint64_t id,
                                            mrc_ctl_ev_fmt_profile_attr* attr, int attr_mask) {
  return or_minus_one(__func__, [&] {
    const auto mask = static_cast<unsigned>(attr_mask);
    control::check_mask(mask, control::kFormatBits);
    const auto format =
        query_common(stored_state(target_of(context)).formats, id, required(attr, "attr"), mask);
    if ((mask & MRC_CTL_EV_FMT_PROFILE_MODE) != 0) attr->ev_fmt_mode = format.mode;
    if ((mask & MRC_CTL_EV_FMT_PROFILE_OP) == 0) return;
    auto& [op, fields, count] = attr->ev_fmt_op;
    if (control::number_in(op) != MRC_CTL_EV_FMT_OP_QUERY_FIELDS)
      throw Error(EINVAL, "the operation in attr is not a query; use the modify call");
    const auto room = room_for(format.widths.size(), fields, count, "fmt_fields");
    for (size_t i = 0; i < room.size(); ++i) room[i].width = format.widths[i];
  });
}

MRC_EXPORT int mrc_ctl_modify_ev_profile(mrc_context* context, uint64_t id,
                                         mrc_ctl_ev_profile_attr* attr, int attr_mask) {
  return or_minus_one(__func__, [&] {
    const control::Target target = target_of(context);
    control::change_state(target, [&](control::State& state) {
      modify(state, target.config, id, required(attr, "attr"), static_cast<unsigned>(attr_mask));
    });
  });
}

MRC_EXPORT int mrc_ctl_query_ev_profile(mrc_context* context, uint64_t id,
                                        mrc_ctl_ev_profile_attr* attr, int attr_mask) {
  return or_minus_one(__func__, [&] {
    const auto mask = static_cast<unsigned>(attr_mask);
    const auto asks_for = [&](unsigned bit) { return (mask & bit) != 0; };
    control::check_ev_mask(mask);
    const control::Target target = target_of(context);
    const control::State state = stored_state(target);
    const auto profile = query_common(state.ev_profiles, id, required(attr, "attr"), mask);
    const auto evs = state.ev_profiles.contains(id) ? evs_of(state, target.config, id)
                                                    : std::vector<control::MaybeEv>();
    if (asks_for(MRC_CTL_EV_PROFILE_MODE)) attr->ev_mode = profile.mode;
    if (asks_for(MRC_CTL_EV_PROFILE_FMT_ID)) attr->ev_fmt_profile_id = profile.format.value_or(0);
    if (asks_for(MRC_CTL_EV_PROFILE_COUNT))
      attr->ev_count = evs.empty() ? profile.count : static_cast<uint32_t>(evs.size());
    if (asks_for(MRC_CTL_EV_PROFILE_MIN_ACTIVE))
      attr->ev_min_active = profile.least_active.value_or(0);
    if (asks_for(MRC_CTL_EV_PROFILE_EVENT_MASK))
      attr->ev_event_mask = profile.event_mask.value_or(0);
    if (asks_for(MRC_CTL_EV_PROFILE_EV_OP)) query_evs(target, state, id, evs, *attr);
    if (!asks_for(MRC_CTL_EV_PROFILE_EV_FIELDS_OP)) return;
    auto& [op, fields, count] = attr->ev_fields_op;
    if (control::number_in(op) != MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS)
      throw Error(EINVAL, "the operation in attr is not a query; use the modify call");
    std::ranges::copy(profile.fields,
                      room_for(profile.fields.size(), fields, count, "fields").begin());
  });
}

MRC_EXPORT int mrc_ctl_modify_cc_profile(mrc_context* context, uint64_t id,
                                         mrc_ctl_cc_profile_attr* attr, int attr_mask) {
  return or_minus_one(__func__, [&] {
    control::change_state(target_of(context), [&](control::State& state) {
      modify(state, id, required(attr, "attr"), static_cast<unsigned>(attr_mask));
    });
  });
}

MRC_EXPORT int mrc_ctl_query_cc_profile(mrc_context* context, uint64_t id,
                                        mrc_ctl_cc_profile_attr* attr, int attr_mask) {
  return or_minus_one(__func__, [&] {
    thread_local mrc_ctl_cc_nscc_cfg config;
    const auto mask = static_cast<unsigned>(attr_mask);
    control::check_mask(mask, control::kCcBits);
    const auto profile = query_common(stored_state(target_of(context)).cc_profiles, id,
                                      required(attr, "attr"), mask);
    if ((mask & MRC_CTL_CC_PROFILE_ALGORITHM) != 0)
      attr->algorithm = profile.nscc ? control::kNscc : nullptr;
    if ((mask & MRC_CTL_CC_PROFILE_CONFIG) != 0)
      attr->cc_config = profile.config ? &(config = *profile.config) : nullptr;
  });
}
