#include "control/model/evs.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "control/model/rules.hpp"

namespace mrc::control {
namespace {

uint32_t spread_over(uint32_t mask, uint32_t number) {
  uint32_t bits = 0;
  for (; mask != 0; mask &= mask - 1, number >>= 1) bits |= (number & 1) << std::countr_zero(mask);
  return bits;
}

// Generates a plane's n-th EV. The fields count through their ranges like digits, and each digit is
// also added to the next. Every field is thus used evenly, and no EV repeats until all have
// appeared.
path::EvName generate(const StoredEvProfile& profile, const FormatProfile& format,
                      path::Plane plane, uint64_t nth, uint64_t seed) {
  path::EvName name{plane};
  size_t end = 0;
  uint64_t carried = 0;
  for (size_t i = 0; i < profile.fields.size(); ++i) {
    const mrc_ctl_ev_field& field = profile.fields[i];
    const uint64_t range = uint64_t{field.max_val} - field.min_val + 1;
    carried += nth % range;
    nth /= range;
    const auto number = static_cast<uint32_t>(
        field.min_val + (carried + mix(seed + i * path::kMaxPlanes + plane) % range) % range);
    const uint32_t value = (field.init_val & ~field.mask) | spread_over(field.mask, number);
    end += format.widths[i];
    for (size_t bit = 0; bit < std::min<size_t>(format.widths[i], 32); ++bit) {
      name.value.at((end - 1 - bit) / 8) |= (value >> bit & 1) << (7 - (end - 1 - bit) % 8);
    }
  }
  const path::EvFormat kind = format_of(format.mode);
  if (kind != path::EvFormat::kAddress)
    std::reverse(name.value.begin(), name.value.begin() + bits_in(kind) / 8);
  return name;
}

uint64_t seed_of(const config::DeviceConfig& device, uint64_t id) {
  return mix(device.transport.ev_seed.value_or(0)) + id;
}

transport::EvPlan automatic_plan(const StoredEvProfile& profile, const config::DeviceConfig& device,
                                 uint64_t id) {
  transport::Settings settings = device.transport;
  if (profile.count != 0) settings.routing.ev_count = profile.count;
  Random random(seed_of(device, id));
  return transport::generate_evs(settings, device.planes(), random);
}

}  // namespace

path::EvFormat format_of(const mrc_ctl_ev_fmt_mode& mode) {
  switch (number_in(mode)) {
    case MRC_CTL_EV_FMT_MODE_UDP: return path::EvFormat::kPort;
    case MRC_CTL_EV_FMT_MODE_STEV: return path::EvFormat::kPortAndLabel;
    case MRC_CTL_EV_FMT_MODE_SRV6: return path::EvFormat::kAddress;
    default: throw Error(EINVAL, "an EV format needs a mode: UDP, STEV or SRV6");
  }
}

unsigned bits_in(path::EvFormat format) {
  return format == path::EvFormat::kPort ? 16 : format == path::EvFormat::kPortAndLabel ? 32 : 256;
}

MaybeEv name_of(const mrc_ctl_ev& ev, path::Plane planes) {
  const path::EvName name{static_cast<path::Plane>(ev.port - 1), std::to_array(ev.val)};
  if (ev.port == 0 && name.value == path::EvName().value) return std::nullopt;
  if (name.plane >= planes)
    throw Error(EINVAL, "an EV has port {}; this device's ports are 1 to {}", ev.port, planes);
  return name;
}

mrc_ctl_ev to_api(const MaybeEv& ev) {
  mrc_ctl_ev made{};
  if (!ev) return made;
  std::copy(ev->value.begin(), ev->value.end(), made.val);
  made.port = ev->plane + 1;
  return made;
}

size_t place_of(std::span<const MaybeEv> evs, const mrc_ctl_ev& wanted) {
  const auto found = std::find_if(evs.begin(), evs.end(), [&](const MaybeEv& each) {
    const mrc_ctl_ev ev = to_api(each);
    return std::memcmp(&ev, &wanted, sizeof ev) == 0;
  });
  if (found == evs.end()) throw Error(ENOENT, "the profile has no such EV");
  return static_cast<size_t>(found - evs.begin());
}

std::vector<MaybeEv> listed_or_generated_evs(const State& state, const StoredEvProfile& profile,
                                             path::Plane planes, uint64_t seed) {
  if (profile.mode == MRC_CTL_EV_MODE_EXP) return profile.explicit_evs;
  std::vector<MaybeEv> evs;
  const auto format = state.formats.find(*profile.format);
  if (format == state.formats.end() || format->second.widths.size() < profile.fields.size())
    return evs;
  for (uint32_t i = 0; i < profile.count; ++i) {
    evs.emplace_back(
        generate(profile, format->second, static_cast<path::Plane>(i % planes), i / planes, seed));
  }
  return evs;
}

std::vector<MaybeEv> evs_of(const State& state, const config::DeviceConfig& device, uint64_t id) {
  const StoredEvProfile& profile = state.ev_profiles.at(id);
  if (profile.mode != MRC_CTL_EV_MODE_AUTO)
    return listed_or_generated_evs(state, profile, device.planes(), seed_of(device, id));
  const transport::EvPlan plan = automatic_plan(profile, device, id);
  std::vector<MaybeEv> evs;
  for (const path::Ev& ev : plan.back().all()) evs.emplace_back(plan.back().name_of(ev));
  return evs;
}

transport::EvPlan plan_of(const State& state, const config::DeviceConfig& device, uint64_t id) {
  const StoredEvProfile& profile = state.ev_profiles.at(id);
  transport::EvPlan plan;
  if (profile.mode == MRC_CTL_EV_MODE_AUTO) {
    plan = automatic_plan(profile, device, id);
  } else {
    std::vector<path::EvName> names;
    for (const MaybeEv& ev : evs_of(state, device, id)) {
      if (ev->plane < device.planes()) names.push_back(*ev);
    }
    if (names.empty()) return plan;
    plan.emplace_back(device.transport.routing, device.planes(),
                      format_of(state.formats.at(*profile.format).mode), names);
  }
  const int events = profile.event_mask.value_or(0);
  for (path::EvProfile& each : plan) {
    each.set_terms({id, profile.least_active.value_or(0), (events & MRC_CTL_EV_ASSUMED_BAD) != 0,
                    (events & MRC_CTL_EV_GOOD) != 0});
  }
  return plan;
}

}  // namespace mrc::control
