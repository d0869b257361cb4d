#pragma once

#include <string>
#include <string_view>

// Lines on stderr. MRC_LOG chooses the level: debug, warn (the default), error or off.
namespace mrc::log {

void debug(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
bool debugging();

// For a caller that holds an engine's lock, and so must not wait for stderr. The line is kept until
// some thread calls write_deferred().
void defer_warning(std::string message);
void write_deferred() noexcept;

}  // namespace mrc::log
