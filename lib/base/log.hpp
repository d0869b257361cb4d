// libmrc's log, which writes lines to stderr. The environment variable MRC_LOG chooses the level:
// debug, info, warn (the default), error or off. No function here is a cancellation point.
#pragma once

#include <string>
#include <string_view>

namespace mrc::log {

void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);
// These say whether debug() and info() write anything, so that no message is formatted in vain.
bool debugging();
bool informing();

// Queues a warning until some thread calls write_deferred(). A write to stderr can block, so warn()
// under an engine's lock could stall the engine. Code that holds such a lock calls
// EngineLock::warn_after_unlock(), which queues the warning here and has it written later.
void defer_warning(std::string message);
// Writes the queued warnings. The caller must hold no engine's lock.
void write_deferred() noexcept;

}  // namespace mrc::log
