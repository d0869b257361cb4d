// mrc ctl set-format, set-ev, set-cc and remove: these change the stored profiles by the same rules
// as the controller API in mrc_ctl.h.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>
#include <type_traits>

#include "base/units.hpp"
#include "common/printable.hpp"
#include "control/client/controller.hpp"
#include "control/model/evs.hpp"
#include "control/model/rules.hpp"
#include "mrc/ctl/ctl.hpp"

namespace mrc::cli {
namespace {

using control::State;
using control::Target;

constexpr unsigned kState = MRC_CTL_EV_PROFILE_STATE;

// Takes the format OFFLINE before erasing it, because the rules refuse that step while an EV
// profile still uses the format.
void erase_format(State& state, uint64_t id) {
  if (state.formats.contains(id))
    modify(state, id, mrc_ctl_ev_fmt_profile_attr{.profile_state = MRC_CTL_PROFILE_OFFLINE},
           kState);
  state.formats.erase(id);
}

int report_set(const char* kind, const ProfileOptions& options) {
  fmt::print("{} {} is {}\n", kind, options.id, options.offline ? "offline" : "online");
  return 0;
}

mrc_ctl_ev_field field_of(const std::string& text) {
  std::vector<uint32_t> numbers;
  std::istringstream parts(text + ":");
  bool is_sound = true;
  for (std::string part; std::getline(parts, part, ':');) {
    char* end = nullptr;
    const uint64_t number =
        std::strtoull(part.c_str(), &end, config::lower_case(part).starts_with("0x") ? 16 : 10);
    is_sound &= !part.empty() && *end == 0 && number <= UINT32_MAX;
    numbers.push_back(static_cast<uint32_t>(number));
  }
  if (!is_sound || (numbers.size() != 2 && numbers.size() != 5)) {
    throw Error(
        EINVAL,
        "--field: '{}' is neither a constant, as in 16:0xfcbb, nor WIDTH:INIT:MIN:MAX:MASK, "
        "as in 16:0xc000:0:255:0xff",
        printable(text));
  }
  numbers.resize(5);
  return {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}

mrc_ctl_ev_op_entry entry_of(const std::string& text) {
  const auto name = path::EvName::parse(config::lower_case(config::trimmed(text)));
  if (!name) {
    throw Error(EINVAL,
                "--ev: '{}' is not a plane and an EV, as in p0/0xc001 or p1/fcbb:bb00:2400::",
                printable(text));
  }
  return {.ev_new = control::to_api(name), .state = MRC_CTL_EV_GOOD};
}

std::optional<double> value_of(std::string_view key, const std::string& text) {
  if (key == "adjust_period_threshold" || key == "base_rtt" || key == "qa_threshold" ||
      key == "target_delay") {
    const auto time = config::parse_duration(text);
    return time ? std::optional<double>(time->count()) : std::nullopt;
  }
  if (key == "adjust_bytes_threshold" || key == "max_cwnd") return config::parse_size(text);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == 0 ? std::optional(number) : std::nullopt;
}

void set_parameter(mrc_ctl_cc_nscc_cfg& config, const std::string& text) {
  const std::string key = config::lower_case(text.substr(0, text.find('=')));
  std::vector<std::string> keys;
  control::each_nscc_field(config, [&]<typename Field>(const char* name, Field& field) {
    if (keys.emplace_back(name) != key) return;
    const double value =
        value_of(key, text.substr(std::min(key.size() + 1, text.size()))).value_or(-1);
    if (!(value >= 0 && value <= std::numeric_limits<Field>::max()) ||
        (std::is_integral_v<Field> && value != std::floor(value))) {
      throw Error(
          EINVAL,
          "'{}' has no value that fits; write as in target_delay=20us max_cwnd=1M gamma=0.8",
          printable(text));
    }
    field = static_cast<Field>(value);
  });
  if (std::ranges::count(keys, key) == 0)
    throw Error(EINVAL, "NSCC has no '{}'; it has {}", printable(key), fmt::join(keys, ", "));
}

}  // namespace

int set_format(const ProfileOptions& options) {
  mrc_ctl_ev_fmt_profile_attr attr{.profile_state = MRC_CTL_PROFILE_OFFLINE,
                                   .ev_fmt_mode = options.mode == "udp" ? MRC_CTL_EV_FMT_MODE_UDP
                                                  : options.mode == "stev"
                                                      ? MRC_CTL_EV_FMT_MODE_STEV
                                                      : MRC_CTL_EV_FMT_MODE_SRV6};
  std::vector<mrc_ctl_ev_fmt_field> fields;
  fields.reserve(options.widths.size());
  for (const unsigned width : options.widths) fields.push_back({static_cast<uint8_t>(width)});
  if (fields.empty()) {
    const unsigned bits = control::bits_in(control::format_of(attr.ev_fmt_mode));
    fields.push_back({static_cast<uint8_t>(std::min(bits, 128U))});
  }
  attr.ev_fmt_op = {MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, fields.data(),
                    static_cast<int>(fields.size())};
  change_state(Target::current(), [&](State& state) {
    erase_format(state, options.id);
    modify(state, options.id, attr,
           kState | MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP);
    attr.profile_state = MRC_CTL_PROFILE_ONLINE;
    if (!options.offline) modify(state, options.id, attr, kState);
  });
  return report_set("format", options);
}

int set_ev_profile(const ProfileOptions& options) {
  std::vector<mrc_ctl_ev_op_entry> entries;
  std::ranges::transform(options.evs, std::back_inserter(entries), entry_of);
  std::vector<mrc_ctl_ev_field> fields;
  std::ranges::transform(options.fields, std::back_inserter(fields), field_of);
  const auto event = [&](const char* word, int bit) {
    return std::ranges::count(options.events, word) > 0 ? bit : 0;
  };
  mrc_ctl_ev_profile_attr attr{
      .profile_state = MRC_CTL_PROFILE_OFFLINE,
      .ev_mode = !entries.empty()  ? MRC_CTL_EV_MODE_EXP
                 : !fields.empty() ? MRC_CTL_EV_MODE_GEN
                                   : MRC_CTL_EV_MODE_AUTO,
      .ev_fmt_profile_id = options.format.value_or(0),
      .ev_count = options.count.value_or(entries.size()),
      .ev_min_active = options.least_active,
      .ev_event_mask = event("good", MRC_CTL_EV_GOOD) | event("bad", MRC_CTL_EV_ASSUMED_BAD),
      .ev_op = {MRC_CTL_EV_OP_REPLACE_EV, entries.data(), static_cast<int>(entries.size())},
      .ev_fields_op = {MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS, fields.data(),
                       static_cast<int>(fields.size())}};
  if (options.format && attr.ev_mode == MRC_CTL_EV_MODE_AUTO)
    throw Error(EINVAL, "--format goes with --ev or --field; automatic EVs follow the config file");
  const unsigned mask = kState | MRC_CTL_EV_PROFILE_MODE | MRC_CTL_EV_PROFILE_COUNT |
                        MRC_CTL_EV_PROFILE_MIN_ACTIVE | MRC_CTL_EV_PROFILE_EVENT_MASK |
                        (options.format ? MRC_CTL_EV_PROFILE_FMT_ID : 0) |
                        (entries.empty() ? 0 : MRC_CTL_EV_PROFILE_EV_OP) |
                        (fields.empty() ? 0 : MRC_CTL_EV_PROFILE_EV_FIELDS_OP);

  const Target target = Target::current();
  change_state(target, [&](State& state) {
    const auto old = state.ev_profiles.extract(options.id);
    try {
      modify(state, target.config, options.id, attr, mask);
    } catch (const control::PartialChange& error) {
      // The caller stores a partial change but not a plain Error, so no EV is stored.
      throw Error(error.code(), "--ev: {}", error.what());
    }
    // EVs that were denied in the old profile stay denied if the new profile has them too.
    if (old) state.ev_profiles.at(options.id).denied = old.mapped().denied;
    if (!options.offline) attr.profile_state = MRC_CTL_PROFILE_ONLINE;
    modify(state, target.config, options.id, attr, kState);
  });
  return report_set("EV profile", options);
}

int set_cc_profile(const ProfileOptions& options) {
  mrc_ctl_cc_nscc_cfg config{};
  for (const std::string& parameter : options.parameters) set_parameter(config, parameter);
  mrc_ctl_cc_profile_attr attr{.profile_state = MRC_CTL_PROFILE_OFFLINE,
                               .algorithm = options.fixed_window ? nullptr : control::kNscc,
                               .cc_config = &config};
  change_state(Target::current(), [&](State& state) {
    state.cc_profiles.erase(options.id);
    modify(state, options.id, attr,
           kState | MRC_CTL_CC_PROFILE_ALGORITHM | MRC_CTL_CC_PROFILE_CONFIG);
    attr.profile_state = MRC_CTL_PROFILE_ONLINE;
    if (!options.offline) modify(state, options.id, attr, kState);
  });
  return report_set("CC profile", options);
}

int remove_profile(const std::string& kind, uint64_t id) {
  change_state(Target::current(), [&](State& state) {
    const size_t found = kind == "ev"   ? state.ev_profiles.erase(id)
                         : kind == "cc" ? state.cc_profiles.erase(id)
                                        : state.formats.count(id);
    if (found == 0) throw Error(EINVAL, "there is no {} profile {}; see mrc ctl show", kind, id);
    if (kind == "format") erase_format(state, id);
  });
  fmt::print("{} profile {} is removed\n", kind, id);
  return 0;
}

}  // namespace mrc::cli
