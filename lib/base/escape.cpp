#include "base/escape.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace mrc {
namespace {

struct Character {
  std::string_view bytes;
  // This is empty for a byte that starts no valid sequence.
  std::optional<uint32_t> code;
};

// The C library's decoder follows the locale, which belongs to the program and not to libmrc.
Character first_character(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLeastCodeByLength{0, 0, 0x80, 0x800, 0x10000};
  const Character invalid{text.substr(0, 1), std::nullopt};
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return {text.substr(0, 1), lead};
  if (length == 1 || length > 4 || length > text.size()) return invalid;
  uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return invalid;
    code = code << 6 | (next & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kLeastCodeByLength.at(length) || code > 0x10FFFF || is_surrogate) return invalid;
  return {text.substr(0, length), code};
}

bool is_control_character(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

enum class EscapeStyle : uint8_t { kOneLine, kLines, kJson };

std::string escape_in_style(std::string_view text, EscapeStyle style) {
  std::string safe;
  while (!text.empty()) {
    const auto [bytes, code] = first_character(text);
    text.remove_prefix(bytes.size());
    if (code && (!is_control_character(*code) || (*code == '\n' && style == EscapeStyle::kLines))) {
      safe += bytes;
    } else if (code && style == EscapeStyle::kJson) {
      safe += fmt::format("\\u{:04x}", *code);
    } else {
      for (const char byte : bytes) safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
  }
  return safe;
}

}  // namespace

std::string escape_controls(std::string_view text) {
  return escape_in_style(text, EscapeStyle::kOneLine);
}

std::string escape_controls_in_lines(std::string_view text) {
  return escape_in_style(text, EscapeStyle::kLines);
}

std::string escape_controls_in_json(std::string_view text) {
  return escape_in_style(text, EscapeStyle::kJson);
}

}  // namespace mrc
