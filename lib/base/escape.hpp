// Escapes the control characters in UTF-8 text that came from a user, a file or another process.
// A terminal would obey such characters, so text must pass through here before it is printed. All
// other text, such as "µs", stays as it is, and escaping twice changes nothing more.
#pragma once

#include <string>
#include <string_view>

namespace mrc {

// Writes each byte of a control character, and each byte that is not valid UTF-8, as \xNN. The
// control characters are C0, DEL and C1, and Unicode's line separators and direction overrides.
std::string escape_controls(std::string_view text);
// Does the same for text of several lines, whose newlines stay.
std::string escape_controls_in_lines(std::string_view text);
// Writes control characters as \uNNNN, in one line of JSON or in a TOML string. `text` must be
// valid UTF-8.
std::string escape_controls_in_json(std::string_view text);

}  // namespace mrc
