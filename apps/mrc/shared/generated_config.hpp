// Reads a device config that a subcommand has made from its flags. The config's reader blames a
// line and a key, but the user has seen no file, so the errors here name the flag instead.
#pragma once

#include <map>
#include <string>

#include "config/device_config.hpp"

namespace mrc::cli {

// `flag_by_key` gives the words that stand for a key at the start of an error message.
config::DeviceConfig parse_generated_config(const std::string& text,
                                            const std::map<std::string, std::string>& flag_by_key);

}  // namespace mrc::cli
