// Escapes text from a peer, a file or another process, so that the text is safe to print on a
// terminal. The result is ASCII, and so fits a table's columns. base/escape.hpp is for prose.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace mrc {

// Writes the backslash, and every byte that is not printable ASCII, as \xNN.
inline std::string printable(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_plain = letter >= ' ' && letter <= '~' && letter != '\\';
    safe += is_plain ? std::string(1, letter)
                     : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
  }
  return safe;
}

}  // namespace mrc
