// libmrc's log, which writes lines to stderr. The environment variable MRC_LOG chooses the level:
// debug, warn (the default), error or off. No function here is a cancellation point.
#pragma once

#include <string>
#include <string_view>

namespace mrc::log {

void debug(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
// Whether debug() writes anything. Test this first to avoid formatting a message in vain.
bool debugging();

// Queues a warning until some thread calls write_deferred(). A write to stderr can block, so warn()
// under an engine's lock could stall the engine. Code that holds such a lock calls
// EngineLock::warn_after_unlock(), which queues the warning here and has it written later.
void defer_warning(std::string message);
// Writes the queued warnings. The caller must hold no engine's lock.
void write_deferred() noexcept;

}  // namespace mrc::log
