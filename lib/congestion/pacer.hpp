// Sets the rate of a QP for which even a window of one packet is too much, as when hundreds of
// senders share one port.
//
// The pacer starts when congestion takes a packet at NSCC's least window. It keeps a window that
// may be a fraction of a packet, and spaces the packets one round trip divided by that window
// apart. Each further trim or drop shrinks the window, and each delivery enlarges it, the more so
// the shorter the queue. At 16 packets NSCC takes over again.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/random.hpp"
#include "base/time.hpp"

namespace mrc::congestion {

class Pacer {
 public:
  bool is_active() const { return window_ > 0; }
  // Returns whether the next packet must wait until on_timer() is called at deadline().
  bool is_waiting() const { return deadline_ != kNever; }
  Instant deadline() const { return deadline_; }
  // Returns how many packets an active pacer allows in flight.
  uint32_t packets_in_flight() const { return static_cast<uint32_t>(std::ceil(window_)); }

  void on_timer(Instant now) {
    if (now >= deadline_) deadline_ = kNever;
  }
  // Call on_sent() and on_delivery() only while the pacer is active. `delay` is the queueing delay
  // that the packet met, `target` is NSCC's target for it, and `marked` means an ECN mark.
  void on_sent(Instant now);
  void on_delivery(Duration delay, Duration target, bool marked);
  // Handles a packet that was sent at `sent_at` and that congestion trimmed or dropped.
  // `round_trip` is that of a path whose queue is at NSCC's target.
  void on_congestion_loss(Instant sent_at, Duration round_trip, Random& random, Instant now);

 private:
  Duration gap() const;

  // The window is in packets, and is 0 while NSCC is in charge.
  double window_ = 0;
  Duration round_trip_{};
  Instant deadline_ = kNever;
  Instant last_send_ = kLongAgo;
  Instant last_decrease_ = kLongAgo;
  // Nothing has been delivered since the last decrease.
  bool losing_ = false;
};

}  // namespace mrc::congestion
