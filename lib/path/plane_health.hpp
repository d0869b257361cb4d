#pragma once

#include <array>

#include "path/rtt_estimator.hpp"
#include "topology/plane.hpp"

namespace mrc::path {

// What one QP knows of each plane: its delay, the latest proof that it delivers, and whether to
// avoid it. A plane is judged only against the others, so a silent peer condemns none.
class PlaneHealth {
 public:
  // Below `least_silence`, a plane that is merely late cannot be told from a dead one.
  PlaneHealth(Plane planes, Duration least_silence)
      : count_(planes), least_silence_(least_silence) {}

  PlaneSet avoided() const { return avoided_; }
  const RttEstimator& rtt(Plane plane) const { return planes_[plane].rtt; }
  Duration least_rtt() const { return least_rtt_; }
  Duration longest_timeout() const;
  // By how much its queues are longer than those of the best plane in use.
  Duration excess_queueing(Plane plane) const;
  Instant delivered_through_any() const;

  // When the newest packet or probe known to have crossed the plane was sent; and the newest probe.
  Instant delivered_through(Plane plane) const { return planes_[plane].delivered_through; }
  Instant probed_through(Plane plane) const { return planes_[plane].probed_through; }

  void on_delivery(Plane plane, Instant sent_at, Instant now);
  // Returns the id for the probe to carry, which has 15 bits.
  uint16_t on_probe_sent(Plane plane, Instant now);
  void on_probe_answered(uint16_t id, Instant now);

  // When to probe a plane whose oldest unacknowledged packet left at `waiting_since`.
  Instant probe_due(Plane plane, Instant waiting_since) const;
  // When to ask whether an avoided plane is back.
  Instant revival_due(Plane plane) const { return planes_[plane].last_probe + kRevivalInterval; }
  // Probes that do not wait for their time still come at most once a round trip.
  bool may_probe_early(Plane plane, Instant now) const {
    return now - planes_[plane].last_probe >= planes_[plane].rtt.smoothed();
  }
  bool silent(Plane plane) const { return planes_[plane].unanswered > 0; }

  // To be called when a probe is due. Returns true if the plane is avoided from now on.
  bool judge(Plane plane, Instant now);

  static Duration backed_off(Duration wait, unsigned attempts);

 private:
  static constexpr Duration kRevivalInterval = 5ms;

  struct State {
    RttEstimator rtt;
    Duration least_rtt = Duration::max();
    Instant delivered_through = kLongAgo;
    Instant probed_through = kLongAgo;
    Instant last_probe = kLongAgo;
    Instant silent_since = kLongAgo;  // the first of the unanswered probes
    uint32_t unanswered = 0;          // probes since the last delivery
    uint32_t strikes = 0;             // those of them that another plane outran
  };

  struct Probe {
    Instant sent_at = kNever;  // kNever: no answer is expected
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
