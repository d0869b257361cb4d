// Where C++ meets the C API: no exception gets past these.
#pragma once

#include "base/error.hpp"

#define MRC_EXPORT extern "C" __attribute__((visibility("default")))

namespace mrc::api {

// Logs the exception in flight, keeps its text for last_error(), sets errno and returns it.
int report_failure(const char* call) noexcept;
const char* last_error() noexcept;
void log_failures(bool enable) noexcept;

// For calls that return 0 or an errno value. `body` returns the same, or nothing.
template <typename Body>
int or_errno(const char* call, Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return 0;
    } else {
      return body();
    }
  } catch (...) {
    return report_failure(call);
  }
}

// For calls that return 0, or -1 and errno.
template <typename Body>
int or_minus_one(const char* call, Body body) noexcept {
  const int error = or_errno(call, body);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

// For calls that return a pointer, or NULL and errno.
template <typename Body>
auto or_null(const char* call, Body body) noexcept {
  decltype(body()) made = nullptr;
  or_errno(call, [&] { made = body(); });
  return made;
}

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(EINVAL, "{} is NULL", name);
  return *pointer;
}

}  // namespace mrc::api
