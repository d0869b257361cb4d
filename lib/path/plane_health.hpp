// What one QP knows about each plane (a port and the network behind it): the round-trip time, the
// latest proof that the plane delivers packets, and whether to avoid the plane.
//
// A plane is avoided only if its probes go unanswered while another plane delivers. A peer that is
// silent on all planes therefore causes none to be avoided.
#pragma once

#include <array>

#include "path/rtt_estimator.hpp"
#include "topology/plane.hpp"

namespace mrc::path {

class PlaneHealth {
 public:
  // A plane must be silent for `least_silence` before it is avoided, because until then a late
  // plane cannot be told from a dead one.
  PlaneHealth(Plane planes, Duration least_silence)
      : count_(planes), least_silence_(least_silence) {}

  PlaneSet avoided() const { return avoided_; }
  const RttEstimator& rtt(Plane plane) const { return planes_[plane].rtt; }
  Duration least_rtt() const { return least_rtt_; }
  Duration longest_timeout() const;
  // Returns how much more queueing delay the plane has than the best plane in use.
  Duration excess_queueing(Plane plane) const;
  Instant delivered_through_any() const;

  // delivered_through() is the send time of the newest packet or probe known to have crossed the
  // plane. probed_through() is the same, but counts only probes.
  Instant delivered_through(Plane plane) const { return planes_[plane].delivered_through; }
  Instant probed_through(Plane plane) const { return planes_[plane].probed_through; }

  void on_delivery(Plane plane, Instant sent_at, Instant now);
  // Returns the id for the probe to carry, which has 15 bits.
  uint16_t on_probe_sent(Plane plane, Instant now);
  void on_probe_answered(uint16_t id, Instant now);

  // Returns when to probe a plane whose oldest unacknowledged packet left at `waiting_since`.
  Instant probe_due(Plane plane, Instant waiting_since) const;
  // Returns when to probe an avoided plane, to see whether it works again.
  Instant recovery_probe_due(Plane plane) const {
    return planes_[plane].last_probe + kRevivalInterval;
  }
  // A probe may be sent before it is due, but at most once per round trip.
  bool may_probe_early(Plane plane, Instant now) const {
    return now - planes_[plane].last_probe >= planes_[plane].rtt.smoothed();
  }
  bool silent(Plane plane) const { return planes_[plane].unanswered > 0; }

  // Decides whether to avoid the plane, and returns true if so. Call this when a probe is due.
  bool judge(Plane plane, Instant now);

  // Returns `wait` doubled once for each attempt. The doubling stops at 50 ms.
  static Duration backed_off(Duration wait, unsigned attempts);

 private:
  static constexpr Duration kRevivalInterval = 5ms;

  struct State {
    RttEstimator rtt;
    Duration least_rtt = Duration::max();
    Instant delivered_through = kLongAgo;
    Instant probed_through = kLongAgo;
    Instant last_probe = kLongAgo;
    Instant silent_since = kLongAgo;  // The first unanswered probe was sent at this time.
    uint32_t unanswered = 0;          // This counts the probes since the last delivery.
    // This counts the unanswered probes that traffic on another plane overtook.
    uint32_t strikes = 0;
  };

  struct Probe {
    Instant sent_at = kNever;  // kNever means that no answer is expected.
    uint16_t id = 0;
    Plane plane = 0;
  };

  Plane count_;
  Duration least_silence_;
  PlaneSet avoided_;
  uint16_t next_probe_id_ = 0;
  Duration least_rtt_ = Duration::max();
  std::array<State, kMaxPlanes> planes_{};
  std::array<Probe, 64> probes_{};
};

}  // namespace mrc::path
