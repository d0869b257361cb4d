// The rate of one QP under DCQCN, in the form that ConnectX NICs use. docs/roce.md gives the source
// of the parameters. The timers are caught up when the rate is next needed, so they cost no events.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "sim/scenario.hpp"

namespace mrc::sim::roce {

class Dcqcn {
 public:
  Dcqcn(const RoceSettings& settings, double line_rate)
      : settings_(&settings), line_rate_(line_rate), rate_(line_rate), target_(line_rate) {}

  // Returns bits per second.
  double rate(Duration now) {
    while (rate_ < line_rate_ && cut_at_ && now >= *cut_at_ + (stage_ + 1) * settings_->rate_timer)
      increase();
    return rate_;
  }

  void on_cnp(Duration now) {
    rate(now);
    if (cut_at_) {
      const int64_t periods = (now - alpha_at_) / settings_->cnp_interval;
      if (periods > 0) alpha_ = alpha_ * std::pow(1 - kGain, periods) + kGain;
      alpha_at_ += periods * settings_->cnp_interval;
      if (now - *cut_at_ < settings_->cut_interval) return;
    } else {
      alpha_at_ = now;
    }
    // A run of cuts leaves the target at the rate that held before the first of them.
    if (stage_ > 0) target_ = rate_;
    rate_ = std::max(rate_ * (1 - alpha_ / 2), std::min(kLeastRate, line_rate_ / 100));
    cut_at_ = now;
    stage_ = 0;
  }

 private:
  static constexpr double kGain = 1.0 / 256;
  static constexpr double kLeastRate = 1e9;
  // These steps are shares of the line rate: 5 and 50 Mb/s for each 25 Gb/s.
  static constexpr double kAdditiveStep = 2e-4;
  static constexpr double kHyperStep = 2e-3;

  // The first stage is fast recovery, the second additive increase, and the rest hyper increase.
  void increase() {
    const double step = stage_ == 0 ? 0 : stage_ == 1 ? kAdditiveStep : kHyperStep;
    target_ = std::min(target_ + step * line_rate_, line_rate_);
    rate_ = (rate_ + target_) / 2;
    if (rate_ > line_rate_ * (1 - 1e-6)) rate_ = line_rate_;
    ++stage_;
  }

  const RoceSettings* settings_;
  double line_rate_;
  double rate_;
  double target_;
  double alpha_ = 1;
  Duration alpha_at_{};
  std::optional<Duration> cut_at_;
  // The rate has been raised this many times since the last cut.
  int64_t stage_ = 0;
};

}  // namespace mrc::sim::roce
