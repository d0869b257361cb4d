#include "config/faults.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/units.hpp"

namespace mrc::config {
namespace {

constexpr uint64_t kLongestQueue = 8192;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (const auto part = trimmed(text.substr(0, end)); !part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

struct Setting {
  std::string_view text;
  std::string key;
  std::string_view value;

  explicit Setting(std::string_view part)
      : text(part),
        key(lower_case(trimmed(part.substr(0, part.find('='))))),
        value(part.substr(std::min(part.find('='), part.size() - 1) + 1)) {}

  [[noreturn]] void refuse(std::string_view expected) const {
    throw Error(EINVAL, "bad fault '{}': {} takes {}", text, key, expected);
  }

  template <typename T>
  T need(const std::optional<T>& parsed, std::string_view expected) const {
    if (!parsed) refuse(expected);
    return *parsed;
  }

  double probability() const { return need(parse_probability(value), "0% to 100%, such as 1%"); }

  uint32_t count(uint64_t least, uint64_t most) const {
    const auto parsed = parse_count(value);
    if (parsed && *parsed >= least && *parsed <= most) return static_cast<uint32_t>(*parsed);
    refuse(fmt::format("a number from {} to {}", least, most));
  }
};

std::optional<Outage> parse_outage(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const std::string_view end = trimmed(text.substr(dots + 2));
  const auto from = parse_duration(text.substr(0, dots));
  const auto until = end.empty() ? Duration::max() : parse_duration(end);
  if (!from || !until || *from >= *until) return std::nullopt;
  return Outage{*from, *until};
}

void apply(const Setting& setting, Faults& faults) {
  const std::string& key = setting.key;
  if (key == "loss") {
    faults.loss = setting.probability();
  } else if (key == "dup") {
    faults.duplicate = setting.probability();
  } else if (key == "corrupt") {
    faults.corrupt = setting.probability();
  } else if (key == "reorder") {
    faults.reorder = setting.probability();
  } else if (key == "delay") {
    faults.delay =
        setting.need(parse_duration(setting.value), "a time with its unit, such as 100us");
  } else if (key == "rate") {
    faults.rate_bps = setting.need(parse_rate(setting.value), "bits per second, such as 25G");
  } else if (key == "queue") {
    faults.queue = setting.count(1, kLongestQueue);
  } else if (key == "down") {
    faults.outages.push_back(
        setting.need(parse_outage(setting.value), "a start and a later end, such as 1s..2s"));
  } else if (key != "plane") {
    throw Error(EINVAL,
                "unknown fault '{}'; there are loss, dup, corrupt, reorder, delay, rate, queue, "
                "down and plane",
                setting.text);
  }
}

}  // namespace

std::vector<Faults> parse_faults(std::string_view text, size_t planes) {
  std::vector<Faults> faults(planes);
  for (const std::string_view spec : split(text, ';')) {
    std::vector<Setting> settings;
    std::vector<size_t> chosen;
    for (const std::string_view part : split(spec, ',')) {
      const Setting& setting = settings.emplace_back(part);
      if (setting.key == "plane") chosen.push_back(setting.count(0, planes - 1));
    }
    if (chosen.size() == settings.size()) {
      throw Error(EINVAL, "bad fault '{}': it names no fault; write it as in loss=1%,plane=0",
                  spec);
    }
    for (size_t plane = 0; plane < planes; ++plane) {
      if (!chosen.empty() && std::find(chosen.begin(), chosen.end(), plane) == chosen.end())
        continue;
      for (const Setting& setting : settings) apply(setting, faults[plane]);
    }
  }
  return faults;
}

}  // namespace mrc::config
