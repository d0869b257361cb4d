// The library's log, which writes lines to stderr. The environment variable MRC_LOG chooses the
// level: debug, warn (the default), error or off.
#pragma once

#include <string>
#include <string_view>

namespace mrc::log {

void debug(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
bool debugging();

// Queues a warning until some thread calls write_deferred(). A caller that holds an engine's lock
// must use this function, because a write to stderr can block.
void defer_warning(std::string message);
void write_deferred() noexcept;

}  // namespace mrc::log
