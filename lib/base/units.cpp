#include "base/units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

namespace mrc::config {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};
using Names = std::initializer_list<std::string_view>;

// Parses a non-negative number, followed by one of `units` and then by one of `endings`.
std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units,
                                     Names endings = {""}) {
  text = trimmed(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  const std::string suffix = lower_case(trimmed({rest, text.data() + text.size()}));
  for (const Unit& unit : units) {
    for (const std::string_view ending : endings) {
      if (suffix == std::string(unit.name).append(ending)) return number * unit.factor;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> whole(std::optional<double> value) {
  if (!value || *value > 0x1p53 || *value != std::floor(*value)) return std::nullopt;
  return static_cast<uint64_t>(*value);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::optional<uint64_t> parse_size(std::string_view text) {
  return whole(parse_quantity(text,
                              {{"", 1},
                               {"k", 0x1p10},
                               {"ki", 0x1p10},
                               {"m", 0x1p20},
                               {"mi", 0x1p20},
                               {"g", 0x1p30},
                               {"gi", 0x1p30}},
                              {"", "b"}));
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (trimmed(text) == "0") return 0ns;
  // The "µ" may be the micro sign or the Greek letter.
  const auto seconds = parse_quantity(
      text,
      {{"ns", 1e-9}, {"us", 1e-6}, {"\u00B5s", 1e-6}, {"\u03BCs", 1e-6}, {"ms", 1e-3}, {"s", 1}});
  if (!seconds || *seconds > 1e8) return std::nullopt;
  return from_seconds(*seconds);
}

std::optional<double> parse_rate(std::string_view text) {
  // A capital B could mean bytes or be a careless spelling of bits, so such a rate is refused.
  for (const char* ending : {"B/s", "B/S", "Bps"}) {
    if (trimmed(text).ends_with(ending)) return std::nullopt;
  }
  const auto rate = parse_quantity(text, {{"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {"t", 1e12}},
                                   {"", "b", "b/s", "bps", "bit", "bit/s", "be"});
  return rate && *rate >= 1e3 && *rate <= 1e15 ? rate : std::nullopt;
}

std::optional<double> parse_probability(std::string_view text) {
  const auto probability = parse_quantity(text, {{"", 1}, {"%", 0.01}});
  return probability && *probability <= 1 ? probability : std::nullopt;
}

std::optional<std::vector<unsigned>> parse_cores(std::string_view text) {
  constexpr uint64_t kHighestCore = 1023;
  std::vector<unsigned> cores;
  for (size_t start = 0; start <= text.size();) {
    const std::string_view range = text.substr(start, text.find(',', start) - start);
    start += range.size() + 1;
    const size_t dash = range.find('-');
    const auto first = parse_count(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_count(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last > kHighestCore) return std::nullopt;
    for (uint64_t core = *first; core <= *last; ++core)
      cores.push_back(static_cast<unsigned>(core));
    if (cores.size() > kMostCores) return std::nullopt;
  }
  return cores;
}

std::optional<std::string> parse_pci_address(std::string_view text) {
  const std::string address = lower_case(trimmed(text));
  std::string shape = address;
  std::replace_if(
      shape.begin(), shape.end(), [](unsigned char letter) { return std::isxdigit(letter) != 0; },
      'x');
  if (shape == "xx:xx.x") return "0000:" + address;
  if (shape == "xxxx:xx:xx.x" || shape == "xxxxx:xx:xx.x") return address;
  return std::nullopt;
}

std::optional<uint64_t> parse_count(std::string_view text) {
  return whole(parse_quantity(text, {{"", 1}}));
}

}  // namespace mrc::config
