// Limits the packets that one QP has in flight on each plane (a port and the network behind it).
//
// A QP has one congestion window for all planes, so a single slow plane could fill the window and
// hold the other planes to its rate. Congestion on a plane therefore lowers that plane's limit,
// provided that some other plane is free of congestion. Congestion that all planes show is left to
// the window. A plane has no limit until its first cut.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "base/time.hpp"
#include "topology/plane.hpp"

namespace mrc::congestion {

class PlaneLimits {
 public:
  // Returns the planes that have reached their limit. The caller should send on other planes.
  path::PlaneSet full() const { return full_; }
  path::PlaneSet limited() const { return limited_; }
  // Returns whether the plane may have only one packet in flight, so that no cut is left.
  bool is_least(path::Plane plane) const { return planes_[plane].limit == 1; }
  bool has_room_for_one_only(path::Plane plane) const {
    return planes_[plane].in_flight + 1 >= planes_[plane].limit;
  }
  // Returns how many packets the plane can take without becoming full.
  size_t room_below_limit(path::Plane plane) const {
    return has_room_for_one_only(plane) ? 0 : planes_[plane].limit - planes_[plane].in_flight - 1;
  }
  Instant last_cut(path::Plane plane) const { return planes_[plane].last_cut; }
  uint32_t in_flight(path::Plane plane) const { return planes_[plane].in_flight; }
  // Returns the running count of the packets sent on the plane, which wraps.
  uint32_t sent(path::Plane plane) const { return planes_[plane].sent; }

  void on_sent(path::Plane plane, uint32_t packets = 1) {
    State& state = planes_[plane];
    state.sent += packets;
    state.in_flight += packets;
    if (state.in_flight < state.limit) return;
    full_.insert(plane);
    state.reached = true;
  }
  // Call this when a packet has arrived or is known to be lost.
  void on_left_network(path::Plane plane) {
    State& state = planes_[plane];
    --state.in_flight;
    if (state.limit == kUnlimited) return;
    if (++state.left_in_round >= std::max(state.limit, state.doubles ? 0 : kShortestRound))
      end_round(plane);
    full_.set(plane, state.in_flight >= state.limit);
  }
  void on_left_network(path::Plane plane, uint32_t packets) {
    if (planes_[plane].limit == kUnlimited) {
      planes_[plane].in_flight -= packets;
    } else {
      for (; packets > 0; --packets) on_left_network(plane);
    }
  }

  // Handles a congestion signal, such as an ECN mark or a trim, on `plane`, whose smoothed round
  // trip is `round_trip`. Returns true if the plane's limit takes care of the signal, in which case
  // the caller must not shrink the window. The limit then falls to about 13/16 of the packets in
  // flight, at most once per round trip. Returns false if every other plane with packets in flight
  // has had a signal within four round trips, or if `plane` has too few packets in flight to be
  // limited.
  bool absorb(path::Plane plane, Duration round_trip, Instant now) {
    State& state = planes_[plane];
    state.last_signal = now;
    const bool another_is_calm =
        std::any_of(planes_.begin(), planes_.end(), [&](const State& other) {
          return other.in_flight > 0 && now - other.last_signal > 4 * round_trip;
        });
    if (!another_is_calm || (state.in_flight < kLeastUnderCongestion && !limited_.contains(plane)))
      return false;
    if (now - state.last_cut > round_trip) {
      lower(plane,
            std::max(std::min(state.limit, state.in_flight + 1) * 13 / 16, kLeastUnderCongestion),
            now);
    }
    return true;
  }

  // Lowers the limit to `share` of itself or, if that is less, of the `load` in packets that the
  // plane has had in flight.
  void cut(path::Plane plane, uint32_t load, double share, Instant now) {
    const auto packets = static_cast<uint32_t>(std::min(planes_[plane].limit, load) * share);
    lower(plane, std::max(packets, 1U), now);
  }
  // Keeps the limits of these planes from growing.
  void freeze(path::PlaneSet planes) { frozen_ = planes; }
  // Gives a plane that returns to use a small limit, which doubles in each round trip until it is
  // cut. If the plane is still sick, few packets suffer.
  void slow_start(path::Plane plane, Instant now) {
    planes_[plane].limit = kUnlimited;
    lower(plane, 2, now);
    planes_[plane].doubles = true;
  }

 private:
  static constexpr uint32_t kUnlimited = UINT32_MAX;
  static constexpr uint32_t kLeastUnderCongestion = 3;
  // One more packet may double the delay of a plane with a tiny limit, and gains the QP little.
  // Such a limit therefore grows only once in this many packets.
  static constexpr uint32_t kShortestRound = 32;
  // A limit is removed once the plane has stayed below it for this many rounds.
  static constexpr uint8_t kRoundsToRemove = 16;

  struct State {
    uint32_t in_flight = 0;
    uint32_t sent = 0;
    uint32_t limit = kUnlimited;
    // A round ends when `limit` packets have left the network, which takes about a round trip.
    uint32_t left_in_round = 0;
    // The plane was full at some time in this round.
    bool reached = false;
    bool doubles = false;
    uint8_t rounds_below = 0;
    Instant last_signal = kLongAgo;
    Instant last_cut = kLongAgo;
  };

  void lower(path::Plane plane, uint32_t limit, Instant now) {
    State& state = planes_[plane];
    state.limit = std::min(state.limit, limit);
    limited_.insert(plane);
    state.last_cut = now;
    state.doubles = false;
    state.rounds_below = 0;
    full_.set(plane, state.in_flight >= state.limit);
  }

  // A limit grows only while it holds packets back, because only then has it been put to the test.
  void end_round(path::Plane plane) {
    State& state = planes_[plane];
    state.left_in_round = 0;
    if (frozen_.contains(plane)) return;
    if (std::exchange(state.reached, false)) {
      state.rounds_below = 0;
      state.limit += state.doubles ? state.limit : 1 + state.limit / 16;
    } else if (++state.rounds_below == kRoundsToRemove) {
      state.limit = kUnlimited;
      limited_.erase(plane);
    }
  }

  path::PlaneSet full_;
  path::PlaneSet limited_;
  path::PlaneSet frozen_;
  std::array<State, path::kMaxPlanes> planes_{};
};

}  // namespace mrc::congestion
