#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>

namespace mrc {

// A failure to report to the user. The code is an errno value; EINVAL means that the input, and
// not the system, is at fault.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(int code, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code_(code) {}

  int code() const { return code_; }

 private:
  int code_;
};

inline void check_limit(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) {
    throw Error(EINVAL, "{} is {}; this device takes {} to {}", name, value, least, most);
  }
}

inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

}  // namespace mrc
