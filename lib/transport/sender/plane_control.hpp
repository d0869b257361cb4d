// Gives each plane (one of the parallel networks) no more packets than it can carry without holding
// up the QP.
//
// About once per round trip the planes are compared. A plane is sick if it is far later than the
// best plane while the QP is waiting, or if it loses clearly more packets than the best plane. Each
// such finding cuts the plane's limit of packets in flight. A plane that was merely overloaded is
// cured by that, and carries what it can. A plane that stays sick with a single packet in flight is
// avoided like a dead one, until PlaneHealth takes it back.
#pragma once

#include <array>

#include "congestion/loss_rate.hpp"
#include "congestion/plane_limits.hpp"
#include "path/plane_health.hpp"
#include "transport/sender/plane_diagnosis.hpp"
#include "transport/sender/scoreboard.hpp"

namespace mrc::transport {

// What keeps a QP from sending, other than busy ports.
enum class Holdup : uint8_t {
  kNone,
  kCongestionWindow,
  // The PSN window is full, or everything posted has been sent. Requests complete in order, so the
  // QP then moves at the pace of its slowest packet.
  kOldestPacket,
};

class PlaneControl {
 public:
  PlaneControl(path::PlaneHealth& health, path::PlaneRecords& records)
      : health_(health), records_(records) {}

  // Returns the planes that have reached their limit of packets in flight.
  path::PlaneSet full() const { return limits_.full(); }
  bool has_room_for_one_only(path::Plane plane) const {
    return limits_.has_room_for_one_only(plane);
  }
  size_t room_below_limit(path::Plane plane) const { return limits_.room_below_limit(plane); }
  // Returns the planes that were late or lossy at the last review. Resends keep off them, and their
  // delays do not reach the congestion window.
  path::PlaneSet sick() const { return late_ | lossy_; }
  PlaneDiagnosis& diagnosis() { return diagnosis_; }
  const PlaneDiagnosis& diagnosis() const { return diagnosis_; }

  void on_sent(path::Plane plane, uint32_t packets = 1) { limits_.on_sent(plane, packets); }
  void on_left_network(path::Plane plane) { limits_.on_left_network(plane); }
  void on_delivered(const SentPacket& packet) {
    // Of a resent packet, a copy on another plane may have arrived, so its size proves nothing.
    planes_[packet.plane].losses.on_delivered(packet.resent ? 0 : packet.size);
  }
  // Acts like on_delivered() and on_left_network(), for packets that were each sent once.
  void on_range_delivered(path::Plane plane, uint32_t packets, uint16_t largest_size) {
    planes_[plane].losses.on_delivered(largest_size);
    limits_.on_left_network(plane, packets);
  }
  void on_lost(const SentPacket& packet) {
    planes_[packet.plane].losses.on_lost(packet.size, packet.sent_at);
  }
  // These two functions return whether the plane's limit answers a congestion signal, or the
  // plane's losses, in place of the congestion window.
  bool absorb_congestion(path::Plane plane, Instant now);
  bool absorbs_losses(path::Plane plane) const {
    return lossy_.contains(plane) && !(health_.sound() - lossy_).empty();
  }
  // Call these two functions when a plane joins and leaves PlaneHealth::avoided().
  void on_avoided(path::Plane plane, Instant now);
  void on_taken_back(path::Plane plane, Instant now);

  Instant next_review() const { return next_review_; }
  // Compares the planes and adjusts their limits. Returns the planes that it has had PlaneHealth
  // avoid.
  path::PlaneSet review(Holdup holdup, Instant now);

 private:
  struct State {
    congestion::LossRate losses;
    // `losses` has taken account of this many of the plane's lost probes.
    uint32_t probes_lost = 0;
    // This was PlaneLimits::sent() at the last review.
    uint32_t sent = 0;
    // This estimates the packets that the plane has in flight at the height of a round trip.
    uint32_t load = 0;
    // A plane stays in `lossy_` until this many packets have passed without a further finding.
    uint16_t probation = 0;
    // This counts the late packets in a row that the plane had in flight alone.
    uint8_t late_alone = 0;
  };

  void measure(path::Plane plane, Instant now);
  void restart_losses(path::Plane plane, Instant now);
  // Each of these two functions cuts the limit of a plane that it finds sick, and returns true if
  // the plane should be avoided. `others` is the sound planes, without `plane`.
  bool review_delay(path::Plane plane, path::PlaneSet others, Holdup holdup, Instant now);
  bool review_losses(path::Plane plane, path::PlaneSet others, Holdup holdup, Instant now);

  path::PlaneHealth& health_;
  path::PlaneRecords& records_;
  Instant next_review_ = kLongAgo;
  path::PlaneSet late_;
  path::PlaneSet lossy_;
  congestion::PlaneLimits limits_;
  std::array<State, path::kMaxPlanes> planes_{};
  PlaneDiagnosis diagnosis_{health_, records_};
};

}  // namespace mrc::transport
