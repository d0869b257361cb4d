// The steady clock, at a quarter of its cost, for a poll loop that reads it every 100 ns.
//
// The clock itself waits for all earlier instructions before it reads the time stamp counter (TSC).
// This class reads the TSC without waiting, and extrapolates from the clock's last reading for at
// most kLongestExtrapolation. A TSC that jumps or changes its rate thus causes only a small error.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace mrc::runtime {

struct SystemClocks {
  static Instant time() { return std::chrono::steady_clock::now(); }
  // A counter that stands still is never used.
  static uint64_t ticks() {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }
};

template <typename Clocks = SystemClocks>
class QuickClock {
 public:
  static constexpr Duration kLongestExtrapolation = 20us;

  // The result never decreases. One thread at a time may call this.
  Instant now() {
    const uint64_t ticks = Clocks::ticks();
    const uint64_t passed = ticks - reading_.ticks;
    const Instant time = passed < most_ticks_
                             ? reading_.time + Duration(passed * tick_length_ >> kFractionBits)
                             : read_clock(ticks);
    return last_ = std::max(last_, time);
  }

 private:
  struct Reading {
    uint64_t ticks = 0;
    Instant time = kLongAgo;
  };
  static constexpr int kFractionBits = 24;
  static constexpr Duration kCalibration = 10ms;
  // A higher rate shows that the counter has jumped, as it does when the host is suspended.
  static constexpr double kMostTicksPerSecond = 6e9;
  // The thread was interrupted if reading the clock took more ticks than this.
  static constexpr uint64_t kMostTicksToRead = 2000;

  [[gnu::noinline]] Instant read_clock(uint64_t ticks) {
    const Instant time = Clocks::time();
    if (Clocks::ticks() - ticks > kMostTicksToRead) return time;
    reading_ = {ticks, time};
    if (time - calibrated_.time < kCalibration) return time;
    double ticks_per_second =
        static_cast<double>(ticks - calibrated_.ticks) / to_seconds(time - calibrated_.time);
    if (calibrated_.time == kLongAgo || ticks_per_second > kMostTicksPerSecond)
      ticks_per_second = 0;
    most_ticks_ = static_cast<uint64_t>(ticks_per_second * to_seconds(kLongestExtrapolation));
    tick_length_ =
        most_ticks_ == 0 ? 0 : (kLongestExtrapolation.count() << kFractionBits) / most_ticks_;
    calibrated_ = reading_;
    return time;
  }

  Reading reading_;
  Reading calibrated_;
  // This many ticks make kLongestExtrapolation. It is 0 until the rate is known.
  uint64_t most_ticks_ = 0;
  // This is in nanoseconds, with kFractionBits.
  uint64_t tick_length_ = 0;
  Instant last_ = kLongAgo;
};

}  // namespace mrc::runtime
