// Estimates a smoothed round-trip time and its deviation, with the gains that TCP uses (RFC 6298).
// Until the first sample arrives, the estimate is 500 µs.
#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace mrc::path {

class RttEstimator {
 public:
  // Replaces the estimate with a guess, which the next sample replaces in turn.
  void guess(Duration round_trip) {
    measured_ = false;
    smoothed_ = latest_ = round_trip;
    deviation_ = round_trip / 2;
  }

  void add(Duration sample) {
    if (!measured_) {
      guess(sample);
      measured_ = true;
      return;
    }
    latest_ = sample;
    // A sample is capped, because a sudden long delay usually means that a process was descheduled,
    // which says nothing about the path.
    sample = std::min(sample, 2 * smoothed_ + kCredibleJump);
    deviation_ += (std::chrono::abs(sample - smoothed_) - deviation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

  Duration smoothed() const { return smoothed_; }
  Duration latest() const { return latest_; }
  // The estimate trails a change, and a single sample may be an accident. The present round trip
  // lies between the two, and these functions return its bounds.
  Duration at_least() const { return std::min(smoothed_, latest_); }
  Duration at_most() const { return std::max(smoothed_, latest_); }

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
  Duration latest_ = smoothed_;
  Duration deviation_ = 0us;
};

}  // namespace mrc::path
