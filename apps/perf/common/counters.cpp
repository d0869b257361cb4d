#include "perf/common/counters.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <string_view>

namespace mrc::perf {

Counters operator-(Counters later, const Counters& earlier) {
  for (const auto& [name, value] : earlier) later[name] -= value;
  return later;
}

std::string describe_nic_counters(const Counters& totals) {
  const auto sum_of = [&](std::string_view suffix) {
    uint64_t sum = 0;
    for (const auto& [name, count] : totals) sum += name.ends_with(suffix) ? count : 0;
    return sum;
  };
  return fmt::format("missed {}, no buffer {}, errors {}", sum_of(".nic_missed"),
                     sum_of(".nic_no_buffer"), sum_of(".nic_errors"));
}

nlohmann::ordered_json counters_as_json(const Counters& totals) {
  auto object = nlohmann::ordered_json::object();
  for (const auto& [name, value] : totals) {
    const size_t dot = name.find('.');
    const size_t digits = std::min(name.find_first_of("0123456789"), dot);
    if (dot == std::string::npos) {
      object[name] = value;
    } else if (digits == dot) {
      object[name.substr(0, dot) + "s"][name.substr(dot + 1)] = value;
    } else if (dot - digits <= 2) {
      object[name.substr(0, digits) + "s"][std::stoul(name.substr(digits))][name.substr(dot + 1)] =
          value;
    }
  }
  return object;
}

}  // namespace mrc::perf
