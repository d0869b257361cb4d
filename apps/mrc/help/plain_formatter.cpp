#include "mrc/help/plain_formatter.hpp"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace mrc::cli {
namespace {

// CLI11 reveals an option's checks only as text in its type name, as in "TEXT:{a,b}".
std::optional<std::string> text_between(const std::string& type, std::string_view before,
                                        char after) {
  const size_t found = type.find(before);
  if (found == std::string::npos) return std::nullopt;
  const size_t start = found + before.size();
  return type.substr(start, type.find(after, start) - start);
}

std::string placeholder_of(const CLI::Option& option) {
  std::string type = option.get_type_name();
  if (const auto choices = text_between(type, ":{", '}'))
    return CLI::detail::find_and_replace(*choices, ",", "|");
  const std::string first = type.substr(0, type.find(':'));
  if (first == "INT" || first == "UINT") return "N";
  if (first == "FLOAT") return "NUMBER";
  if (first != "TEXT") return type.find(" in [") == std::string::npos ? type : first;
  std::string name = option.get_single_name();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return toupper(letter); });
  return name;
}

std::string joined_names(const std::set<CLI::Option*>& options, const char* separator) {
  std::set<std::string> names;
  for (const CLI::Option* option : options) names.insert(option->get_name());
  return fmt::format("{}", fmt::join(names, separator));
}

class PlainFormatter final : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (!option->get_option_text().empty()) return " " + option->get_option_text();
    if (option->get_type_size() == 0 || option->get_expected_max() == 0) return "";
    const std::string value = placeholder_of(*option);
    // A positional argument's own name is its placeholder.
    if (!option->nonpositional()) return value.find('|') == std::string::npos ? "" : " " + value;
    if (option->get_expected_min() == 0) return " [" + value + "]";
    return " " + value + (option->get_allow_extra_args() ? "..." : "");
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    std::vector<std::string> parts{option->get_description()};
    if (const auto range = text_between(option->get_type_name(), " in [", ']'))
      parts.push_back("from " + CLI::detail::find_and_replace(*range, " - ", " to "));
    if (!option->get_default_str().empty() && option->get_expected_max() > 0)
      parts.push_back(option->get_default_str() + " by default");
    if (option->get_required() && option->nonpositional()) parts.emplace_back("required");
    if (!option->get_needs().empty())
      parts.push_back("needs " + joined_names(option->get_needs(), " and "));
    if (!option->get_excludes().empty())
      parts.push_back("not with " + joined_names(option->get_excludes(), " or "));
    return fmt::format("{}", fmt::join(parts, "; "));
  }
};

}  // namespace

void use_plain_help(CLI::App& app) { app.formatter(std::make_shared<PlainFormatter>()); }

}  // namespace mrc::cli
