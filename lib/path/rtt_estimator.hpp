// Estimates a smoothed round-trip time and its deviation, with the gains that TCP uses (RFC 6298).
// Until the first sample arrives, the estimate is 500 µs.
#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace mrc::path {

class RttEstimator {
 public:
  void add(Duration sample) {
    if (!measured_) {
      measured_ = true;
      smoothed_ = sample;
      deviation_ = sample / 2;
      return;
    }
    // A sample is capped, because a sudden long delay usually means that a process was descheduled,
    // which says nothing about the path.
    sample = std::min(sample, 2 * smoothed_ + kCredibleJump);
    deviation_ += (std::chrono::abs(sample - smoothed_) - deviation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

  Duration smoothed() const { return smoothed_; }

  // Returns how long to wait for a reply before sending again. The margin has lower limits, because
  // on a steady path the deviation falls to almost 0.
  Duration timeout() const {
    return smoothed_ + std::max({4 * deviation_, smoothed_ / 4, kLeastSlack});
  }

 private:
  // A sample counts as at most twice the estimate plus this much.
  static constexpr Duration kCredibleJump = 50us;
  static constexpr Duration kLeastSlack = 10us;

  bool measured_ = false;
  Duration smoothed_ = 500us;
  Duration deviation_ = 0us;
};

}  // namespace mrc::path
