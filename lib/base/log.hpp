#pragma once

#include <string_view>

// Lines on stderr. MRC_LOG chooses the level: debug, warn (the default), error or off.
namespace mrc::log {

void debug(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
bool debugging();

}  // namespace mrc::log
