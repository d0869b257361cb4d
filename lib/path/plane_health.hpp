// What one QP knows about each plane (a port and the network behind it): the round-trip time, the
// latest proof that the plane delivers packets, and whether to avoid the plane.
//
// The QP sends a reliability probe on a plane whose packets go unacknowledged. The plane is
// avoided, so that it gets no data, only if three of its probes go unanswered while another plane
// delivers. So if the peer is silent on all planes, no plane is avoided. An avoided plane is still
// probed, and any delivery on it ends the avoidance.
#pragma once

#include <array>

#include "path/rtt_estimator.hpp"
#include "topology/plane.hpp"

namespace mrc::path {

class PlaneHealth {
 public:
  // `planes` is the number of planes. A plane is not avoided until `least_silence` after its first
  // unanswered probe, because until then a late plane cannot be told from a dead one.
  PlaneHealth(Plane planes, Duration least_silence)
      : count_(planes), least_silence_(least_silence) {}

  PlaneSet avoided() const { return avoided_; }
  const RttEstimator& rtt(Plane plane) const { return planes_[plane].rtt; }
  // Returns the least round trip seen on any plane, or Duration::max() before the first sample.
  Duration least_rtt() const { return least_rtt_; }
  // Returns the longest RttEstimator::timeout() of the planes that have delivered and are not
  // avoided. If there is no such plane, returns the timeout of a new RttEstimator.
  Duration longest_timeout() const;
  // Returns how much more queueing delay `plane` has than the best of the planes that have
  // delivered recently. A plane's queueing delay is its smoothed round trip minus its least round
  // trip.
  Duration excess_queueing(Plane plane) const;
  // Returns the latest delivered_through() of all planes.
  Instant delivered_through_any() const;

  // delivered_through() is the send time of the newest packet or probe known to have crossed the
  // plane. probed_through() is the same, but counts only probes. The requester wants that stronger
  // proof before it declares a resend lost.
  Instant delivered_through(Plane plane) const { return planes_[plane].delivered_through; }
  Instant probed_through(Plane plane) const { return planes_[plane].probed_through; }

  // Records that a packet that left on `plane` at `sent_at` has been acknowledged, and takes a
  // sample of the round trip. Does nothing if a later packet on the plane is already acknowledged.
  void on_delivery(Plane plane, Instant sent_at, Instant now);
  // Returns the id for the probe to carry. The id has 15 bits, because the top bit marks the probes
  // of EvSet.
  uint16_t on_probe_sent(Plane plane, Instant now);
  void on_probe_answered(uint16_t id, Instant now);

  // Returns when to probe a plane that is not avoided, and whose oldest unacknowledged packet left
  // at `waiting_since`. The wait is the plane's timeout, and grows while probes go unanswered.
  Instant probe_due(Plane plane, Instant waiting_since) const;
  // Returns when to probe an avoided plane, to see whether it works again.
  Instant recovery_probe_due(Plane plane) const {
    return planes_[plane].last_probe + kRevivalInterval;
  }
  // Whether the caller may send a probe before probe_due(), which it may once per round trip.
  bool may_probe_early(Plane plane, Instant now) const {
    return now - planes_[plane].last_probe >= planes_[plane].rtt.smoothed();
  }
  // Whether the plane has been probed and has delivered nothing since.
  bool silent(Plane plane) const { return planes_[plane].unanswered > 0; }

  // Call this once each time that probe_due() is reached, before sending the probe. It counts the
  // plane's last probe against the plane if that probe is unanswered and another plane has
  // delivered a later packet. Returns true if the plane has joined avoided() as a result.
  bool judge(Plane plane, Instant now);

  // Returns `wait` doubled once for each attempt. The doubling stops at 50 ms, and a `wait` that is
  // already longer is returned unchanged.
  static Duration backed_off(Duration wait, unsigned attempts);

 private:
  // An avoided plane is probed at this interval.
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
  // These are the latest probes, indexed by id modulo the size. An answer to an older probe is
  // ignored.
  std::array<Probe, 64> probes_{};
};

}  // namespace mrc::path
