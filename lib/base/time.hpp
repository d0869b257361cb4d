// The types for time, in nanoseconds. The protocol code reads no clock: callers pass it the current
// Instant, so the same code runs in real and in simulated time.
#pragma once

#include <chrono>

namespace mrc {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

// An Instant is a point on the monotonic clock that drives the engine, real or simulated.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// kNever is later than any real instant, and stands for a deadline that is not set.
constexpr Instant kNever = Instant::max();
// kLongAgo stands for the time of an event that has never yet happened. The value is earlier
// than any real instant, yet `now - kLongAgo` does not overflow.
constexpr Instant kLongAgo = Instant{Duration::min() / 4};

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace mrc
