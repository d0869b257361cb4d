// Quotes text as a TOML string, for the subcommands that write a device config. Bytes that are not
// valid UTF-8 are replaced.
#pragma once

#include <string>

namespace mrc::cli {

std::string in_quotes(const std::string& text);

}  // namespace mrc::cli
