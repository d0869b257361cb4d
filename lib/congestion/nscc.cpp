#include "congestion/nscc.hpp"

#include <algorithm>
#include <utility>

namespace mrc::congestion {
namespace {

// Times are in nanoseconds, and sizes are in bytes. The base round trip is a guess until it is
// configured or measured. The reference values are those of a network of 100 Gb/s and 12 µs.
constexpr double kGuessedBase = 10e3;
constexpr double kReferenceRtt = 12e3;
constexpr double kReferenceProduct = 150e3;

// A queueing delay below this counts as none.
constexpr double kNoDelay = 1e3;
constexpr double kLargestWindow = 1 << 30;

double nanoseconds(Duration time) { return static_cast<double>(time.count()); }

}  // namespace

Nscc::Nscc(const CcSettings& settings, unsigned planes, uint32_t packet_size)
    : settings_(settings),
      packet_(packet_size),
      least_cap_(packet_ * settings.least_cap_per_plane * planes),
      base_is_known_(settings.base_rtt.has_value()) {
  set_base(settings.base_rtt ? nanoseconds(*settings.base_rtt) : kGuessedBase);
  set_window(cap_);
}

void Nscc::apply(const CcSettings& settings) {
  const bool has_new_base = settings.base_rtt && settings.base_rtt != settings_.base_rtt;
  settings_ = settings;
  base_is_known_ |= has_new_base;
  set_base(has_new_base ? nanoseconds(*settings.base_rtt) : base_);
  set_window(window_);
}

double Nscc::adjust_period() const {
  return nanoseconds(settings_.tuning.adjust_period.value_or(base_rtt() + settings_.host_delay));
}

// The target delay and the gains follow from the fabric's round trip, if it is configured, and not
// from this QP's. QPs with short and long paths then get equal shares.
void Nscc::set_base(double round_trip) {
  const double host = nanoseconds(settings_.host_delay);
  const double rate = settings_.bytes_per_second / 1e9;
  const double fabric = settings_.base_rtt ? nanoseconds(*settings_.base_rtt) : round_trip;
  base_ = round_trip;
  target_ = (settings_.trimming ? 0.75 : 1) * fabric + host;
  if (settings_.tuning.target_delay) target_ = nanoseconds(*settings_.tuning.target_delay);
  scale_ = rate * (fabric + host) / kReferenceProduct;
  cap_ = settings_.window
             ? *settings_.window
             : std::min(std::max(1.5 * rate * (base_ + host), least_cap_), kLargestWindow);
}

void Nscc::set_window(double bytes) {
  window_ = settings_.fixed ? cap_ : std::min(std::max(bytes, packet_), cap_);
  // A packet is sent only if all of it fits in the window, but one packet may always be in flight.
  room_below_ = static_cast<uint32_t>(std::max(window_ - packet_, 0.0)) + 1;
}

void Nscc::on_feedback(const Feedback& feedback, Instant now) {
  if (unreported_ == 0) return;
  const double bytes = std::exchange(unreported_, 0);
  batch_ += bytes;
  achieved_ += bytes;
  ignored_ += bytes;
  apply_penalty(feedback, bytes);

  double delay = average_delay_;
  if (feedback.round_trip) {
    const double round_trip = nanoseconds(*feedback.round_trip);
    if (!std::exchange(base_is_known_, true) || round_trip < base_) set_base(round_trip);
    delay = round_trip - base_;
    average_delay_ += (delay - average_delay_) * std::min(bytes / window_, 0.25);
  }
  if (quick_adapt(feedback.marked, delay, now)) return;

  if (feedback.marked) {
    if (delay >= target_) decrease(now);
  } else if (feedback.penalty == 0) {
    increase(bytes, delay);
  }
  apply_increase(now);
}

void Nscc::apply_penalty(const Feedback& feedback, double bytes) {
  if (feedback.penalty > 0) {
    if (saved_ == 0) saved_ = window_;
    set_window(std::min(window_, in_flight_ + bytes) - feedback.penalty * bytes / 128);
  } else if (feedback.restore && saved_ > 0) {
    set_window(std::exchange(saved_, 0));
  }
}

// Under heavy congestion the window drops to the bytes that were delivered in the last period, and
// signals about the packets that were already in flight are ignored. Returns true if this signal
// caused such a drop or is to be ignored.
bool Nscc::quick_adapt(bool signalled, double delay, Instant now) {
  bool handled = signalled && ignored_ < to_ignore_;
  if (!handled && now >= adaptation_due_.value_or(kLongAgo)) {
    const Tuning& tuning = settings_.tuning;
    const double threshold = tuning.qa_threshold ? nanoseconds(*tuning.qa_threshold) : 4 * target_;
    const bool overdue = (!settings_.trimming || tuning.qa_threshold) &&
                         average_delay_ > threshold && delay > threshold;
    handled = tuning.quick_adapt && adaptation_due_ && achieved_ < cap_ / (1U << tuning.qa_gate) &&
              (adaptation_armed_ || overdue);
    if (handled) {
      set_window(achieved_);
      to_ignore_ = in_flight_;
      ignored_ = 0;
    }
    adaptation_armed_ &= !handled;
    achieved_ = 0;
    adaptation_due_ = now + from_nanoseconds(base_ + target_);
  }
  if (handled) increase_ = batch_ = 0;
  return handled;
}

void Nscc::increase(double bytes, double delay) {
  if (delay >= target_) {
    increase_ += settings_.tuning.fi.value_or(5 * packet_ * scale_) * bytes;
    return;
  }
  fast_bytes_ = delay < kNoDelay + nanoseconds(settings_.host_delay) / 4 ? fast_bytes_ + bytes : 0;
  if (fast_bytes_ > window_) {
    set_window(window_ + settings_.tuning.fi_scale.value_or(0.25 * scale_) * bytes);
    fast_bytes_ = kLargestWindow;  // Fast increase stays on while there is no delay.
  } else {
    increase_ += 4 * scale_ * packet_ / kReferenceRtt * bytes * (target_ - delay);
  }
}

void Nscc::decrease(Instant now) {
  fast_bytes_ = 0;
  if (average_delay_ <= target_ || now - last_decrease_ <= base_rtt()) return;
  last_decrease_ = now;
  set_window(window_ *
             std::max(settings_.tuning.max_md_jump,
                      1 - settings_.tuning.gamma * (average_delay_ - target_) / average_delay_));
}

// Adds the accumulated increase to the window, once enough bytes or time have passed.
void Nscc::apply_increase(Instant now) {
  const bool period_is_over = nanoseconds(now - last_adjustment_) > adjust_period();
  if (batch_ <= settings_.tuning.adjust_bytes.value_or(8 * packet_) && !period_is_over) return;
  if (period_is_over) last_adjustment_ = now;
  set_window(window_ + increase_ / window_ +
             (period_is_over ? settings_.tuning.eta.value_or(0.15 * packet_ * scale_) : 0));
  increase_ = batch_ = 0;
}

void Nscc::on_trim(uint32_t bytes, Instant now) {
  average_delay_ += (std::max(base_, target_) - average_delay_) * std::min(bytes / window_, 0.25);
  ignored_ += bytes;
  adaptation_armed_ = true;
  if (!quick_adapt(true, 0, now)) set_window(window_ - bytes);
}

void Nscc::on_loss(uint32_t bytes) {
  ignored_ += bytes;
  set_window(window_ - bytes);
}

}  // namespace mrc::congestion
