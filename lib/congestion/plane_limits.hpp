// Limits the packets that one QP has in flight on each plane (a port and the network behind it).
//
// A QP has one congestion window for all planes, so a single slow plane could fill the window and
// hold the other planes to its rate. Congestion on a plane therefore lowers that plane's limit,
// provided that some other plane is free of congestion. Congestion that all planes show is left to
// the window. A plane has no limit until its first congestion.
#pragma once

#include <algorithm>
#include <array>

#include "base/time.hpp"
#include "topology/plane.hpp"

namespace mrc::congestion {

class PlaneLimits {
 public:
  // Returns the planes that have reached their limit. The caller should send on other planes.
  path::PlaneSet full() const { return full_; }

  void on_sent(path::Plane plane) {
    State& state = planes_[plane];
    if (++state.in_flight >= state.limit) full_.insert(plane);
  }
  // Call this when a packet has arrived or is known to be lost. About once per round trip, the
  // plane's limit grows by 1/16 plus one packet, or is removed if it is far above the packets in
  // flight.
  void on_left_network(path::Plane plane) {
    State& state = planes_[plane];
    --state.in_flight;
    if (state.limit == kUnlimited) return;
    if (++state.left_since_growth >= state.limit) {
      state.left_since_growth = 0;
      state.limit = state.limit > 4 * state.in_flight + kLeast ? kUnlimited
                                                               : state.limit + 1 + state.limit / 16;
    }
    full_.set(plane, state.in_flight >= state.limit);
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
    if (!another_is_calm || (state.in_flight < kLeast && state.limit == kUnlimited)) return false;
    if (now - state.last_cut > round_trip) {
      state.last_cut = now;
      state.limit = std::max(std::min(state.limit, state.in_flight + 1) * 13 / 16, kLeast);
      full_.set(plane, state.in_flight >= state.limit);
    }
    return true;
  }

 private:
  static constexpr uint32_t kUnlimited = UINT32_MAX;
  // No limit falls below this many packets.
  static constexpr uint32_t kLeast = 3;

  struct State {
    uint32_t in_flight = 0;
    uint32_t limit = kUnlimited;
    // This counts the packets that have left the network since the limit last grew.
    uint32_t left_since_growth = 0;
    Instant last_signal = kLongAgo;
    Instant last_cut = kLongAgo;
  };

  path::PlaneSet full_;
  std::array<State, path::kMaxPlanes> planes_{};
};

}  // namespace mrc::congestion
