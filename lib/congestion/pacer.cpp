#include "congestion/pacer.hpp"

#include <algorithm>
#include <utility>

namespace mrc::congestion {
namespace {

// These bounds of the window are in packets. The least window lets several thousand senders share
// a port.
constexpr double kLeastWindow = 1.0 / 128;
constexpr double kWindowForNscc = 16;
// On a long path the least window is larger, so that packets are at most this far apart.
constexpr Duration kLongestGap = 10ms;
// A single loss leaves the first share of the window, and each further loss in a row the second.
constexpr double kAfterLoss = 0.85;
constexpr double kAfterRepeatedLoss = 0.75;
// At a full queue, a delivery adds this much times the root of the window. Small windows thus grow
// faster for their size, which evens out the senders' shares.
constexpr double kFairIncrease = 0.02;
// That increase is at most this share of the window. Otherwise a few deliveries would undo a tiny
// window's cut, and a thousand senders would keep losing a quarter of their packets.
constexpr double kMostFairGrowth = 0.04;
// At an empty queue, the window grows by this share for each window of packets.
constexpr double kIdleIncrease = 0.6;
// That growth fades to nothing as the queueing delay reaches this share of NSCC's target.
constexpr double kBusy = 0.5;

}  // namespace

Duration Pacer::gap() const { return from_seconds(to_seconds(round_trip_) / window_); }

void Pacer::on_sent(Instant now) {
  last_send_ = now;
  deadline_ = now + gap();
}

void Pacer::on_delivery(Duration delay, Duration target, bool marked) {
  losing_ = false;
  if (marked) return;
  const double idleness =
      std::clamp(1 - to_seconds(delay) / (kBusy * to_seconds(target)), 0.0, 1.0);
  const double up_to_one = std::min(window_, 1.0);
  window_ += std::min(kFairIncrease * std::sqrt(up_to_one), kMostFairGrowth * up_to_one) +
             kIdleIncrease * idleness * idleness * up_to_one;
  if (window_ >= kWindowForNscc) {
    *this = {};
  } else if (is_waiting() && last_send_ > last_decrease_) {
    deadline_ = last_send_ + gap();
  }
}

void Pacer::on_congestion_loss(Instant sent_at, Duration round_trip, Random& random, Instant now) {
  if (sent_at < last_decrease_) return;
  round_trip_ = round_trip;
  last_decrease_ = now;
  const double share = std::exchange(losing_, true) ? kAfterRepeatedLoss : kAfterLoss;
  const double least =
      std::clamp(to_seconds(round_trip) / to_seconds(kLongestGap), kLeastWindow, 1.0);
  window_ = is_active() ? std::max(window_ * share, least) : 1;
  // Senders that lost packets together must not return together, so the wait is drawn at random
  // from half a gap to one and a half.
  constexpr int kSteps = 1024;
  deadline_ = now + gap() * (kSteps / 2 + random.below(kSteps)) / kSteps;
}

}  // namespace mrc::congestion
