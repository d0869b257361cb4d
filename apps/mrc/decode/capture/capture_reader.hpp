// The interface through which `mrc decode` reads a capture's frames, whatever the file's format.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/non_movable.hpp"

namespace mrc::cli {

// Nanoseconds since 1970. pcapng can state times that do not fit in 64 bits.
using CaptureTime = __int128_t;

struct CapturedFrame {
  // This is one of libpcap's DLT_ values, which says what header the frame starts with.
  int link_type;
  std::span<const uint8_t> bytes;
  // This is the size on the wire. It exceeds the size of `bytes` if a snap length cut the frame.
  size_t length;
  // A simple packet block of pcapng has no time.
  std::optional<CaptureTime> time;
};

class CaptureReader : NonMovable {
 public:
  virtual ~CaptureReader() = default;

  // Returns the next frame, whose bytes are valid until the next call, or nothing at the end of the
  // capture. Throws a CaptureError if the capture is damaged.
  virtual std::optional<CapturedFrame> next() = 0;
  // Returns the link type of all the frames, if the file's format allows only one.
  virtual std::optional<int> only_link_type() const = 0;
};

}  // namespace mrc::cli
