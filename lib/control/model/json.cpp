#include "control/model/json.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "control/model/rules.hpp"

namespace mrc::control {
namespace {

using Word = std::pair<unsigned, std::string_view>;
constexpr std::array<Word, 3> kFormatModes{{{MRC_CTL_EV_FMT_MODE_UDP, "udp"},
                                            {MRC_CTL_EV_FMT_MODE_STEV, "stev"},
                                            {MRC_CTL_EV_FMT_MODE_SRV6, "srv6"}}};
constexpr std::array<Word, 3> kEvModes{{{MRC_CTL_EV_MODE_AUTO, "auto"},
                                        {MRC_CTL_EV_MODE_EXP, "explicit"},
                                        {MRC_CTL_EV_MODE_GEN, "generated"}}};

// Each structure lists its JSON keys once, for both encoding and decoding.
void keys(mrc_ctl_ev_field& field, auto key) {
  key("width", field.width);
  key("init", field.init_val);
  key("min", field.min_val);
  key("max", field.max_val);
  key("mask", field.mask);
}

void keys(mrc_ctl_cc_nscc_cfg& config, auto key) { each_nscc_field(config, key); }

void keys(FormatProfile& format, auto key) {
  key("online", format.online);
  key("mode", format.mode);
  key("widths", format.widths);
  key("vendor", format.vendor);
}

void keys(StoredEvProfile& profile, auto key) {
  key("online", profile.online);
  key("mode", profile.mode);
  key("format", profile.format);
  key("count", profile.count);
  key("min_active", profile.least_active);
  key("event_mask", profile.event_mask);
  key("fields", profile.fields);
  key("evs", profile.explicit_evs);
  key("denied", profile.denied);
  key("vendor", profile.vendor);
}

void keys(CcProfile& profile, auto key) {
  key("online", profile.online);
  key("nscc", profile.nscc);
  key("config", profile.config);
  key("vendor", profile.vendor);
}

void keys(State& state, auto key) {
  key("formats", state.formats);
  key("ev_profiles", state.ev_profiles);
  key("cc_profiles", state.cc_profiles);
  key("disabled_planes", state.disabled_ports);
  key("denied", state.denied);
}

template <typename T>
constexpr bool kIsOptional = requires(T value) {
  value.has_value();
};
template <typename T>
constexpr bool kIsById = requires {
  typename T::mapped_type;
};
template <typename T>
constexpr bool kIsPlain = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <typename T>
constexpr auto& kWordsOf = std::is_same_v<T, mrc_ctl_ev_mode> ? kEvModes : kFormatModes;
using Vendor = decltype(Profile::vendor);

template <typename T>
Json write(T value) {
  Json made = kIsById<T> ? Json::object() : Json();
  if constexpr (kIsPlain<T>) {
    made = value;
  } else if constexpr (std::is_enum_v<T>) {
    for (const auto& [number, word] : kWordsOf<T>) {
      if (number == value) made = word;
    }
  } else if constexpr (std::is_same_v<T, path::EvName>) {
    made = value.to_string();
  } else if constexpr (std::is_same_v<T, Vendor>) {
    if (value != Vendor()) made = value;
  } else if constexpr (kIsOptional<T>) {
    if (value) made = write(*value);
  } else if constexpr (kIsById<T>) {
    for (const auto& [id, profile] : value) made[std::to_string(id)] = write(profile);
  } else if constexpr (std::ranges::range<T>) {
    made = Json::array();
    for (const auto& each : value) made.push_back(write(each));
  } else {
    keys(value, [&](const char* key, const auto& field) { made[key] = write(field); });
  }
  return made;
}

// This function accepts much invalid input. decode() catches such input by encoding the result
// again and comparing the two documents.
template <typename T>
T read(const Json& from) {
  T value{};
  if constexpr (std::is_floating_point_v<T>) {
    value = static_cast<T>(std::clamp(from.get<double>(), -1e30, 1e30));
  } else if constexpr (kIsPlain<T>) {
    from.get_to(value);
  } else if constexpr (std::is_enum_v<T>) {
    for (const auto& [number, word] : kWordsOf<T>) {
      if (from == word) value = static_cast<T>(number);
    }
  } else if constexpr (std::is_same_v<T, path::EvName>) {
    value = path::EvName::parse(from.get<std::string>()).value_or(value);
  } else if constexpr (std::is_same_v<T, Vendor>) {
    if (!from.is_null()) from.get_to(value);
  } else if constexpr (kIsOptional<T>) {
    if (!from.is_null()) value = read<typename T::value_type>(from);
  } else if constexpr (kIsById<T>) {
    for (const auto& item : from.items())
      value[std::strtoull(item.key().c_str(), nullptr, 10)] =
          read<typename T::mapped_type>(item.value());
  } else if constexpr (std::ranges::range<T>) {
    for (const Json& each : from) value.insert(value.end(), read<typename T::value_type>(each));
  } else {
    keys(value,
         [&]<typename Field>(const char* key, Field& field) { field = read<Field>(from.at(key)); });
  }
  return value;
}

void check(const State& state) {
  if (std::max({state.formats.size(), state.ev_profiles.size(), state.cc_profiles.size()}) >
          kMostProfiles ||
      state.denied.size() > kMostDenials ||
      (!state.disabled_ports.empty() && *state.disabled_ports.rbegin() >= path::kMaxPlanes)) {
    throw Error(EIO, "the state has more than a device can hold");
  }
  for (const auto& [id, format] : state.formats) control::check(format);
  for (const auto& [id, profile] : state.ev_profiles) control::check(state, profile);
  for (const auto& [id, profile] : state.cc_profiles) control::check(profile);
}

}  // namespace

Json encode(const State& state) {
  Json document{{"format", kStateFormat}};
  document.update(write(state));
  return document;
}

Json id_or_null(const std::optional<uint64_t>& id) { return id ? Json(*id) : Json(); }

State decode(const Json& document) {
  const Json& format = document.at("format");
  if (format.is_number_integer() && format > kStateFormat) {
    throw Error(EPROTONOSUPPORT, "the state has format {}, and this release reads up to {}",
                format.dump(), kStateFormat);
  }
  State state = read<State>(document);
  if (const Json changes = Json::diff(encode(state), document); !changes.empty()) {
    throw Error(EIO, "the value at {} is invalid", text_of(changes[0].at("path")));
  }
  check(state);
  return state;
}

std::string text_of(const Json& document, int indent) {
  return document.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace mrc::control
