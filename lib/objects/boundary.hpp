// Wrappers for the exported C functions. Each wrapper runs a function's body, and turns any C++
// exception into the error convention of the C API, so that none reaches the application. The
// wrappers also keep pthread_cancel from acting inside the body.
#pragma once

#include "base/error.hpp"
#include "base/thread.hpp"

#define MRC_EXPORT extern "C" __attribute__((visibility("default")))

namespace mrc::api {

// Logs the exception that is being handled, keeps its text for last_error(), and sets and returns
// errno. An Error or a std::system_error gives its own code, std::bad_alloc gives ENOMEM, and any
// other std::exception gives EIO. Call this only from a catch block. Here and below, `call` is the
// C function's name, for the log.
int report_failure(const char* call) noexcept;
// Returns the message of the last exception that report_failure() handled on this thread. A body
// that returns an errno value without throwing leaves the message as it was, and logs nothing.
const char* last_error() noexcept;
// Turns report_failure()'s logging on or off for the process. last_error() works either way.
void log_failures(bool enable) noexcept;

// Acts like or_errno(), for posting and polling. These calls cannot spare the time to disable
// cancellation, so `body` must reach no cancellation point, such as send() or write(), unless it
// holds a NoCancellation there.
template <typename Body>
int or_errno_on_data_path(const char* call, Body body) noexcept {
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

// Wraps a call that returns 0 or an errno value. `body` also returns 0 or an errno value, or
// returns void, which counts as 0.
template <typename Body>
int or_errno(const char* call, Body body) noexcept {
  const NoCancellation no_cancellation;
  return or_errno_on_data_path(call, body);
}

// Wraps a call that posts a list of work requests until one is refused, and points `refused` at
// that request. `post` takes a reference to a pointer, which it moves along the list.
template <typename WorkRequest, typename Post>
int post_list(const char* call, WorkRequest* first, WorkRequest** refused, Post post) {
  const WorkRequest* next = first;
  const int error = or_errno_on_data_path(call, [&] { return post(next); });
  if (error == 0) return 0;
  if (refused != nullptr) *refused = const_cast<WorkRequest*>(next);
  return errno = error;
}

// Wraps a call that returns 0, or -1 with errno set. `body` is as for or_errno().
template <typename Body>
int or_minus_one(const char* call, Body body) noexcept {
  const int error = or_errno(call, body);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

// Wraps a call that returns a pointer, or NULL with errno set.
template <typename Body>
auto or_null(const char* call, Body body) noexcept {
  decltype(body()) made = nullptr;
  or_errno(call, [&] { made = body(); });
  return made;
}

[[noreturn]] void refuse_null(const char* name);

// Dereferences a pointer from the application. Throws EINVAL, citing `name`, if the pointer is
// null.
template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

}  // namespace mrc::api
