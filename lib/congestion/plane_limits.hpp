#pragma once

#include <algorithm>
#include <array>

#include "base/time.hpp"
#include "topology/plane.hpp"

namespace mrc::congestion {

// Keeps one slow plane from filling the QP's window, and so from holding the others to its rate.
// Congestion that the other planes do not show limits that plane's packets in flight; the rest is
// the window's business.
class PlaneLimits {
 public:
  path::PlaneSet full() const { return full_; }

  void on_sent(path::Plane plane) {
    State& state = planes_[plane];
    if (++state.in_flight >= state.limit) full_.insert(plane);
  }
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

  // Returns true if the signal is this plane's alone, and has been dealt with.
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
  static constexpr uint32_t kLeast = 3;

  struct State {
    uint32_t in_flight = 0;
    uint32_t limit = kUnlimited;
    uint32_t left_since_growth = 0;
    Instant last_signal = kLongAgo;
    Instant last_cut = kLongAgo;
  };

  path::PlaneSet full_;
  std::array<State, path::kMaxPlanes> planes_{};
};

}  // namespace mrc::congestion
