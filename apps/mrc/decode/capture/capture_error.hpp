// The exception for a capture that cannot be read any further. Its message gives only the cause and
// the remedy, because the caller knows the file's name and the frame's number.
#pragma once

#include "base/error.hpp"

namespace mrc::cli {

class CaptureError : public Error {
 public:
  template <typename... Args>
  explicit CaptureError(fmt::format_string<Args...> format, Args&&... args)
      : Error(EIO, format, std::forward<Args>(args)...) {}
};

// Returns the error for input that ends inside `part`, such as "a record".
inline CaptureError cut_off(const char* part) {
  return CaptureError(
      "it is cut off in the middle of {}; if it is still being written or copied, try again later",
      part);
}

}  // namespace mrc::cli
