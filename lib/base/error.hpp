// The exception that libmrc and the tools throw. An Error carries a message for the user and an
// errno value for the C API to return.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>

namespace mrc {

// `code` is the errno value. Use EINVAL only when the user's input is at fault, and not the system.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(int code, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code_(code) {}

  int code() const { return code_; }

 private:
  int code_;
};

// A refusal that programs provoke on purpose, to find a limit. It is logged only when debugging.
class ExpectedError : public Error {
 public:
  using Error::Error;
};

// Throws EINVAL unless `value` is from `least` to `most`, inclusive. `name` is the attribute that
// the message blames.
inline void check_limit(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) {
    throw Error(EINVAL, "{} is {}; this device accepts {} to {}", name, value, least, most);
  }
}

// Returns the system's text for an errno value. For a lack of descriptors, the text also names the
// limit and how to raise it.
std::string errno_text(int code = errno);

// Counts the descriptors that the process can still open, up to `most`.
unsigned free_descriptors(unsigned most);
// Throws EMFILE unless the process can open `count` more descriptors. `purpose` is the subject of
// the message, as in "starting the ports".
void require_descriptors(unsigned count, const char* purpose);

}  // namespace mrc
