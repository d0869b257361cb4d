#pragma once

#include <chrono>

namespace mrc {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

// A point on whichever monotonic clock drives the engine: the host's, or a virtual one.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

constexpr Instant kNever = Instant::max();
// Earlier than any real instant, yet safe to subtract from one.
constexpr Instant kLongAgo = Instant{Duration::min() / 4};

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace mrc
