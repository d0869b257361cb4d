#include "transport/sender/plane_control.hpp"

#include <algorithm>
#include <utility>

namespace mrc::transport {
namespace {

using path::Plane;
using path::PlaneSet;

constexpr uint8_t kLateAloneToAvoid = 2;
// A plane is lossy if it loses twice as much as the best plane, plus one of these rates. Each loss
// stalls a QP that waits for its oldest packet, whereas any other QP only has to resend.
constexpr double kLossThatStalls = 0.002;
constexpr double kLossThatWastes = 0.03;
// A lossy plane's limit is frozen for long enough to show whether such loss goes on.
constexpr uint16_t kProbationAfterStalls = 2048;
constexpr uint16_t kProbationAfterWaste = 256;
constexpr uint32_t kPacketsToTrustAgain = 32;

static_assert(kProbationAfterStalls < congestion::LossRate::kMemory);

}  // namespace

bool PlaneControl::absorb_congestion(Plane plane, Instant now) {
  if (!limits_.absorb(plane, health_.rtt(plane).smoothed(), now)) return false;
  if (limits_.last_cut(plane) == now) diagnosis_.on_slow(plane, now);
  return true;
}

void PlaneControl::on_avoided(Plane plane, Instant now) { diagnosis_.watch(plane, now); }

void PlaneControl::on_taken_back(Plane plane, Instant now) {
  limits_.slow_start(plane, now);
  health_.set_limited(limits_.limited());
  restart_losses(plane, now);
  planes_[plane].late_alone = 0;
  late_.erase(plane);
  lossy_.erase(plane);
  limits_.freeze(sick());
}

void PlaneControl::restart_losses(Plane plane, Instant now) {
  planes_[plane].losses = {limits_.sent(plane), now};
  planes_[plane].probes_lost = health_.probes(plane).lost;
}

void PlaneControl::measure(Plane plane, Instant now) {
  State& state = planes_[plane];
  const uint32_t sent = limits_.sent(plane);
  const uint32_t new_packets = sent - std::exchange(state.sent, sent);
  if (new_packets > 0) {
    records_[plane].sent.fetch_add(new_packets, std::memory_order_relaxed);
    if (state.losses.delivers_large_packets())
      records_[plane].large_delivered_at.store(now, std::memory_order_relaxed);
  }
  state.load = std::max({limits_.in_flight(plane), new_packets, state.load / 2});
  // Lost probes are the only sign of a plane that delivers the data but loses the responses.
  for (; state.probes_lost != health_.probes(plane).lost; ++state.probes_lost)
    state.losses.on_lost(0, now);
  state.losses.update(sent - limits_.in_flight(plane));
  if (state.losses.clearly_exceeds(0.5) || state.losses.loses_everything()) {
    health_.set_loses_most(plane, true);
  } else if (state.losses.packets() >= kPacketsToTrustAgain && state.losses.rate() < 0.5) {
    health_.set_loses_most(plane, false);
  }
}

PlaneSet PlaneControl::review(Holdup holdup, Instant now) {
  const PlaneSet in_use = health_.linked() - health_.avoided();
  for (const Plane plane : in_use) measure(plane, now);
  health_.set_limited(limits_.limited());

  PlaneSet given_up;
  PlaneSet sound = health_.sound();
  for (const Plane plane : in_use) {
    const PlaneSet others = sound - PlaneSet::only(plane);
    if (others.empty()) {
      late_.erase(plane);
      lossy_.erase(plane);
    } else if (review_losses(plane, others, holdup, now) ||
               review_delay(plane, others, holdup, now)) {
      health_.avoid(plane, now);
      given_up.insert(plane);
      sound = others;
    }
  }
  limits_.freeze(sick());
  for (const Plane plane : diagnosis_.review(now)) health_.forgive(plane);
  next_review_ = now + (sound.empty() ? 0ns : health_.lateness_margin(health_.least_rtt()));
  return given_up;
}

// A plane with a long delay is still worth its rate while the windows have room for it. It wastes
// part of a full congestion window, and slows a QP that waits for its oldest packet in proportion.
bool PlaneControl::review_delay(Plane plane, PlaneSet others, Holdup holdup, Instant now) {
  State& state = planes_[plane];
  const bool trails = health_.trails(plane, others);
  late_.set(plane,
            trails && (holdup == Holdup::kOldestPacket ||
                       (holdup == Holdup::kCongestionWindow && health_.is_late(plane, others))));
  if (!trails) state.late_alone = 0;
  // Only a packet that left after the last cut can show that the cut was not enough.
  if (!late_.contains(plane) || health_.delivered_through(plane) <= limits_.last_cut(plane))
    return false;
  diagnosis_.on_slow(plane, now);
  if (limits_.is_least(plane) && holdup == Holdup::kOldestPacket) ++state.late_alone;
  // If a queue is the cause, the round trip falls in proportion to the load.
  const double share =
      to_seconds(health_.best_rtt(others)) / to_seconds(health_.rtt(plane).latest());
  limits_.cut(plane, state.load, std::min(1.5 * share, 0.8), now);
  return state.late_alone >= kLateAloneToAvoid;
}

bool PlaneControl::review_losses(Plane plane, PlaneSet others, Holdup holdup, Instant now) {
  State& state = planes_[plane];
  const bool stalls = holdup == Holdup::kOldestPacket;
  const double tolerated = stalls ? kLossThatStalls : kLossThatWastes;
  const auto exceeds_best_plane = [&] {
    double best = 1;
    for (const Plane other : others) best = std::min(best, planes_[other].losses.cautious_rate());
    return state.losses.clearly_exceeds(2 * best + tolerated);
  };
  if (!state.losses.loses_everything() &&
      !(state.losses.clearly_exceeds(tolerated) && exceeds_best_plane())) {
    if (state.losses.packets() >= state.probation) lossy_.erase(plane);
    return false;
  }

  const bool give_up = limits_.is_least(plane);
  diagnosis_.on_lossy(plane, state.losses.rate(), state.losses.loses_only_large_packets(), give_up,
                      now);
  // An overflowing queue is cured by sending a little less than arrived. Loss that outlasts a cut
  // has another cause, so the later cuts are deeper.
  limits_.cut(plane, state.load, (1 - state.losses.rate()) * (lossy_.contains(plane) ? 0.5 : 0.75),
              now);
  lossy_.insert(plane);
  state.probation = stalls ? kProbationAfterStalls : kProbationAfterWaste;
  restart_losses(plane, now);
  return give_up;
}

}  // namespace mrc::transport
