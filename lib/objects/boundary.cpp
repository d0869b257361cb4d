#include "objects/boundary.hpp"

#include <array>
#include <atomic>

#include "base/log.hpp"

namespace mrc::api {
namespace {

thread_local std::array<char, 1024> last_error_text;
std::atomic<bool> logging = true;

void remember(const char* call, const char* message,
              void (*write)(std::string_view) = log::error) noexcept {
  last_error_text[std::string_view(message).copy(last_error_text.data(),
                                                 last_error_text.size() - 1)] = 0;
  try {
    if (logging) write(fmt::format("{}: {}", call, message));
  } catch (const std::exception&) {
    return;  // No memory is left even for the message, but errno is still set.
  }
}

}  // namespace

int report_failure(const char* call) noexcept {
  int code = EIO;
  try {
    throw;
  } catch (const ExpectedError& error) {
    remember(call, error.what(), log::debug);
    code = error.code();
  } catch (const Error& error) {
    remember(call, error.what());
    code = error.code();
  } catch (const std::bad_alloc&) {
    remember(call, "out of memory");
    code = ENOMEM;
  } catch (const std::system_error& error) {
    remember(call, error.what());
    code = error.code().value();
  } catch (const std::exception& error) {
    remember(call, error.what());
  }
  return errno = code;
}

void log_failures(bool enable) noexcept { logging = enable; }

const char* last_error() noexcept { return last_error_text.data(); }

[[gnu::noinline]] void refuse_null(const char* name) { throw Error(EINVAL, "{} is NULL", name); }

}  // namespace mrc::api
