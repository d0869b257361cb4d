// Decides whether an engine has enough work for a thread of its own.
//
// A thread that polls a CQ of several engines can run them all in turn, which is quickest while
// they have little to do. Under load it would do the work of them all, so a busy engine is left to
// its background thread. A ping-pong moves many packets too, but one at a time, so only packets
// that move in bursts make an engine busy.
#pragma once

#include <cstdint>

#include "base/time.hpp"

namespace mrc::runtime {

class LoadGauge {
 public:
  // Call this after each run of the engine, with the data packets that the run sent and received.
  // Returns whether the engine is busy.
  bool on_run(uint64_t packets, Instant now) {
    if (now >= period_ends_) {
      is_busy_ = is_busy_ && packets_ >= kToStayBusy && now < period_ends_ + kPeriod;
      packets_ = 0;
      period_ends_ = now + kPeriod;
    }
    if (is_busy_ || packets >= kBurst) packets_ += packets;
    is_busy_ |= packets_ >= kToBecomeBusy;
    return is_busy_;
  }

 private:
  static constexpr Duration kPeriod = 1ms;
  static constexpr uint64_t kBurst = 8;
  // These are packets in one period.
  static constexpr uint64_t kToBecomeBusy = 256;
  static constexpr uint64_t kToStayBusy = 64;

  bool is_busy_ = false;
  uint64_t packets_ = 0;
  Instant period_ends_ = kLongAgo;
};

}  // namespace mrc::runtime
