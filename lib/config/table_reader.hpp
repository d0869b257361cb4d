// Reads typed values from one table of a TOML file, and checks them. A getter returns nothing (or
// an empty list, or null) if its key is absent. An invalid value or an unknown key throws an Error
// that names the file, the line and the key.
#pragma once

#include <toml++/toml.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.hpp"

namespace mrc::config {

class TableReader {
 public:
  static std::string read_file(const std::string& path);
  // `name` stands for the file in error messages.
  static toml::table parse_text(std::string_view text, const std::string& name);

  // Throws if the table has a key that is not in `known`, and suggests the nearest known key.
  // `name` is what messages call the table. The reader keeps a reference to `table`.
  TableReader(const toml::table& table, std::string name,
              std::initializer_list<std::string_view> known);

  bool has(std::string_view key) const { return table_.contains(key); }
  std::optional<std::string> text(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  // Here and below, a value must be from `least` to `most`, inclusive.
  std::optional<int64_t> integer(std::string_view key, int64_t least, int64_t most) const;
  std::optional<std::vector<int64_t>> integers(std::string_view key, int64_t least,
                                               int64_t most) const;
  std::vector<std::string> texts(std::string_view key) const;
  std::optional<Duration> duration(std::string_view key) const;
  // size() reads bytes, as in "64K", and rate() reads bits per second, as in "100G".
  std::optional<uint64_t> size(std::string_view key, uint64_t least, uint64_t most) const;
  std::optional<double> rate(std::string_view key) const;
  // table() reads a [key] section, and tables() reads all the [[key]] sections.
  const toml::table* table(std::string_view key) const;
  std::vector<const toml::table*> tables(std::string_view key) const;

  // Reads a value with `parse`, which takes the value's text (a string, or a number's digits) and
  // returns an optional. `expected` describes a valid value, for the error message.
  template <typename Parse>
  auto parsed(std::string_view key, std::string_view expected, Parse parse) const {
    decltype(parse("")) value;
    if (!has(key)) return value;
    value = parse(as_text(key));
    if (!value) expect(key, expected);
    return value;
  }

  // Throws an Error which says that the key is missing or invalid, and must be `expected`.
  [[noreturn]] void expect(std::string_view key, std::string_view expected) const;
  // Throws an Error with `message`, at the key's line, or at the table's line if the key is absent.
  [[noreturn]] void fail(std::string_view key, std::string_view message) const;

 private:
  std::string as_text(std::string_view key) const;
  const toml::table& table_;
  std::string name_;
};

// Returns a parser for TableReader::parsed() that accepts one of these words, in any letter case.
template <typename T>
auto one_of(std::vector<std::pair<std::string_view, T>> choices) {
  return [choices = std::move(choices)](std::string_view text) -> std::optional<T> {
    for (const auto& [name, value] : choices) {
      if (lower_case(trimmed(text)) == name) return value;
    }
    return std::nullopt;
  };
}

// Stores `value` if there is one, and otherwise leaves the setting at its default.
template <typename T, typename Value>
void assign(T& setting, const std::optional<Value>& value) {
  if (value) setting = static_cast<T>(*value);
}

}  // namespace mrc::config
