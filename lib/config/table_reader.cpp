#include "config/table_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <sstream>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace mrc::config {
namespace {

constexpr size_t kLargestFile = 16 << 20;

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, replaced}));
    }
  }
  return row.back();
}

std::string place_of(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", std::max(source.begin.line, 1U));
}

// Whether the given line, counted from 1, has a value that is neither quoted nor a list.
bool has_bare_value(std::string_view text, size_t line) {
  for (; line > 1; --line) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  text = text.substr(0, text.find_first_of("\n#"));
  return text.find('=') != std::string_view::npos &&
         text.find_first_of("\"'[{") == std::string_view::npos;
}

}  // namespace

std::string TableReader::read_file(const std::string& path) {
  auto read = contents_of(path, kLargestFile);
  if (!read) throw Error(EINVAL, "cannot read {}: {}", path, errno_text());
  std::string content = std::move(*read);
  if (content.size() > kLargestFile) throw Error(EINVAL, "{} is too large for a config file", path);
  if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF")) {
    throw Error(EINVAL, "{}:1: the file is UTF-16; save it as UTF-8", path);
  }
  return content;
}

toml::table TableReader::parse_text(std::string_view text, const std::string& name) {
  try {
    return toml::parse(text, name);
  } catch (const toml::parse_error& error) {
    const bool is_value = error.description().find("redefine") == std::string_view::npos &&
                          has_bare_value(text, error.source().begin.line);
    throw Error(EINVAL, "{}: {}{}", place_of(error.source()), error.description(),
                is_value ? R"(; write values as in "ecmp", "100G", 9000 or true)" : "");
  }
}

TableReader::TableReader(const toml::table& table, std::string name,
                         std::initializer_list<std::string_view> known)
    : table_(table), name_(std::move(name)) {
  for (const auto& entry : table) {
    const std::string_view key = entry.first.str();
    if (std::find(known.begin(), known.end(), key) != known.end()) continue;
    const auto distance = [lower = lower_case(key)](auto other) {
      return edit_distance(lower, other);
    };
    const std::string_view nearest = *std::min_element(
        known.begin(), known.end(), [&](auto a, auto b) { return distance(a) < distance(b); });
    fail(key, fmt::format("unknown key '{}' in {}; {}", key, name_,
                          distance(nearest) <= 1 + key.size() / 3
                              ? fmt::format("did you mean '{}'?", nearest)
                              : fmt::format("it takes {}", fmt::join(known, ", "))));
  }
}

void TableReader::fail(std::string_view key, std::string_view message) const {
  const toml::node* node = table_.get(key);
  throw Error(EINVAL, "{}: {}", place_of(node != nullptr ? node->source() : table_.source()),
              message);
}

void TableReader::expect(std::string_view key, std::string_view expected) const {
  if (!has(key)) fail(key, fmt::format("{} needs '{}': {}", name_, key, expected));
  std::ostringstream value;
  if (table_[key].is_value()) value << ", not " << table_[key];
  fail(key, fmt::format("'{}' must be {}{}", key, expected, value.str()));
}

std::string TableReader::as_text(std::string_view key) const {
  if (const auto whole = table_[key].value_exact<int64_t>()) return std::to_string(*whole);
  if (const auto number = table_[key].value_exact<double>()) return fmt::format("{}", *number);
  return table_[key].value_or(std::string());
}

std::optional<std::string> TableReader::text(std::string_view key) const {
  if (has(key) && !table_[key].is_string()) expect(key, "a string in quotes");
  return table_[key].value_exact<std::string>();
}

std::optional<bool> TableReader::flag(std::string_view key) const {
  if (has(key) && !table_[key].is_boolean()) expect(key, "true or false without quotes");
  return table_[key].value_exact<bool>();
}

std::optional<int64_t> TableReader::integer(std::string_view key, int64_t least,
                                            int64_t most) const {
  const auto value = table_[key].value_exact<int64_t>();
  if (has(key) && (!value || *value < least || *value > most)) {
    expect(key, fmt::format("a whole number from {} to {}{}", least, most,
                            table_[key].is_string() ? " without quotes" : ""));
  }
  return value;
}

std::optional<std::vector<int64_t>> TableReader::integers(std::string_view key, int64_t least,
                                                          int64_t most) const {
  if (!has(key)) return std::nullopt;
  const std::string expected = fmt::format("a list of whole numbers from {} to {}", least, most);
  if (!table_[key].is_array()) expect(key, expected);
  std::vector<int64_t> values;
  for (const toml::node& node : *table_[key].as_array()) {
    const auto value = node.value_exact<int64_t>();
    if (!value || *value < least || *value > most) expect(key, expected);
    values.push_back(*value);
  }
  return values;
}

std::vector<std::string> TableReader::texts(std::string_view key) const {
  std::vector<std::string> values;
  if (!has(key)) return values;
  if (!table_[key].is_array()) expect(key, "a list of strings");
  for (const toml::node& node : *table_[key].as_array()) {
    if (!node.is_string()) expect(key, "a list of strings");
    values.push_back(node.value_or(std::string()));
  }
  return values;
}

std::optional<Duration> TableReader::duration(std::string_view key) const {
  return parsed(key, R"(a time with its unit, such as "10us")", parse_duration);
}

std::optional<uint64_t> TableReader::size(std::string_view key, uint64_t least,
                                          uint64_t most) const {
  return parsed(key, fmt::format(R"(a size such as "64K", from {} to {} bytes)", least, most),
                [&](std::string_view text) {
                  const auto bytes = parse_size(text);
                  return bytes && *bytes >= least && *bytes <= most ? bytes : std::nullopt;
                });
}

std::optional<double> TableReader::rate(std::string_view key) const {
  return parsed(key, R"(a rate in bits, such as "100G" or "100 Gb/s")", parse_rate);
}

const toml::table* TableReader::table(std::string_view key) const {
  if (has(key) && !table_[key].is_table()) expect(key, fmt::format("a section, written [{}]", key));
  return table_[key].as_table();
}

std::vector<const toml::table*> TableReader::tables(std::string_view key) const {
  std::vector<const toml::table*> values;
  if (!has(key)) return values;
  if (!table_[key].is_array_of_tables())
    expect(key, fmt::format("sections, each written [[{}]]", key));
  for (const toml::node& node : *table_[key].as_array()) values.push_back(node.as_table());
  return values;
}

}  // namespace mrc::config
