// libmrc's log, which writes lines to stderr. The environment variable MRC_LOG chooses the level:
// debug, warn (the default), error or off.
#pragma once

#include <string>
#include <string_view>

namespace mrc::log {

void debug(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
// Whether debug() writes anything. Test this first to avoid formatting a message in vain.
bool debugging();

// Queues a warning until some thread calls write_deferred(). A caller that holds an engine's lock
// must use this function instead of warn(), because a write to stderr can block, and would then
// stall the engine.
void defer_warning(std::string message);
// Writes the queued warnings. The caller must hold no engine's lock.
void write_deferred() noexcept;

}  // namespace mrc::log
