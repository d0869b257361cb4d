#include "transport/sender/path_control.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace mrc::transport {
namespace {

constexpr uint32_t kWriteOverhead = sizeof(wire::UdpHeader) + sizeof(wire::Bth) +
                                    sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth) +
                                    wire::kIcrcSize;

}  // namespace

PathControl::PathControl(EngineShared& shared, const path::EvProfile& profile,
                         path::PlaneRecords& records, path::PlaneHealth& health, uint32_t path_mtu)
    : shared_(shared),
      health_(health),
      window_(shared.settings.congestion, shared.settings.planes(),
              wire::nominal_size(path_mtu + kWriteOverhead)),
      planes_(health, records),
      evs_(profile, shared.settings.routing.spray, shared.random),
      adapts_(!shared.settings.congestion.fixed) {}

void PathControl::report(path::EvSet::Change change, path::EvIndex ev) {
  using Change = path::EvSet::Change;
  Counters& counters = shared_.counters;
  counters.evs_suspected += change == Change::kSuspected ? 1 : 0;
  counters.evs_retired += change == Change::kRetired ? 1 : 0;
  counters.evs_restored += change == Change::kRestored ? 1 : 0;
  if ((change == Change::kRetired || change == Change::kRestored)) {
    shared_.report_ev(evs_.profile(), evs_.profile().all()[ev], change == Change::kRestored);
  }
}

// The EVs of a plane are reported bad or good along with the plane. An EV that is already assumed
// bad or denied, or that has never been used, is not reported.
[[gnu::noinline]] void PathControl::on_avoided_planes_changed(Instant now) {
  const path::PlaneSet before = std::exchange(avoided_planes_, health_.avoided());
  for (const path::Plane plane : avoided_planes_ - before) planes_.on_avoided(plane, now);
  for (const path::Plane plane : before - avoided_planes_) planes_.on_taken_back(plane, now);
  for (const path::Ev& ev : evs_.profile().all()) {
    if (before.contains(ev.plane) != avoided_planes_.contains(ev.plane) &&
        ev.load.packets_sent > 0 && evs_.state(ev.index) < path::EvSet::State::kAssumedBad) {
      shared_.report_ev(evs_.profile(), ev, before.contains(ev.plane));
    }
  }
}

// The packet may have been sent under an earlier profile with more EVs. The first EV of the
// packet's plane is charged in that case.
path::EvLoad& PathControl::load_of(const SentPacket& packet) const {
  const auto evs = evs_.profile().all();
  return evs[packet.ev < evs.size() ? packet.ev : packet.plane].load;
}

bool PathControl::absorbed_by_plane_limit(path::Plane plane, Instant now) {
  return adapts_ && planes_.absorb_congestion(plane, now);
}

// An overloaded responder or last hop drops packets whatever their path, and probes of the EVs
// would only add to the load. The EV is not blamed soon after a sign of such overload.
void PathControl::suspect_ev(const SentPacket& packet, Instant now) {
  if (packet.sent_at > last_overload_ + health_.longest_timeout())
    report(evs_.on_loss(packet.ev, packet.sent_at, window_.base_rtt(), now), packet.ev);
}

[[gnu::noinline]] void PathControl::on_overtaken(const SentPacket& packet, Instant now) {
  if (!packet.resent &&
      Duration(packet.overtaken) > health_.lateness_margin(health_.rtt(packet.plane).smoothed())) {
    suspect_ev(packet, now);
  }
}

void PathControl::pace_if_window_is_least(const SentPacket& packet, Instant now) {
  if (!adapts_ || !(pacer_.is_active() || window_.is_least())) return;
  last_overload_ = now;
  pacer_.on_congestion_loss(packet.sent_at, window_.base_rtt() + window_.target_delay(),
                            shared_.random, now);
  window_.set_packets(pacer_.packets_in_flight());
}

void PathControl::on_lost(const SentPacket& packet, LossCause cause, Instant now) {
  on_left_network(packet);
  const bool trimmed = cause == LossCause::kTrimmed || cause == LossCause::kTrimmedLastHop;
  ++(trimmed ? load_of(packet).trims : load_of(packet).packets_lost);
  trims_ += trimmed ? 1 : 0;
  shared_.counters.trims += trimmed ? 1 : 0;
  switch (cause) {
    case LossCause::kTrimmed: evs_.on_congestion(packet.ev, true); [[fallthrough]];
    case LossCause::kTrimmedLastHop:
      if (cause == LossCause::kTrimmedLastHop) last_overload_ = now;
      if (absorbed_by_plane_limit(packet.plane, now)) return;
      window_.on_trim(packet.size, now);
      return pace_if_window_is_least(packet, now);
    case LossCause::kOvertaken: {
      // The further losses of an EV that is already out of use say nothing about its plane.
      if (evs_.state(packet.ev) == path::EvSet::State::kGood) planes_.on_lost(packet);
      suspect_ev(packet, now);
      if (planes_.absorbs_losses(packet.plane)) return;
      window_.on_loss(packet.size);
      // A loss without a queue is corruption, against which pacing does not help.
      const Duration queueing = health_.rtt(packet.plane).latest() - window_.base_rtt();
      if (queueing > window_.target_delay() / 4) pace_if_window_is_least(packet, now);
      return;
    }
    case LossCause::kTimeout: return window_.on_loss(packet.size);
    case LossCause::kUnrelated: return;
  }
}

void PathControl::on_feedback(const SentPacket* trigger, wire::PathMark mark,
                              congestion::Nscc::Feedback feedback, Instant now) {
  if (feedback.penalty > 0) last_overload_ = now;
  feedback.marked = mark == wire::PathMark::kSkipOnce;
  ecn_echoes_ += feedback.marked ? 1 : 0;
  shared_.counters.ecn_echoes += feedback.marked ? 1 : 0;
  if (trigger != nullptr) {
    path::EvLoad& load = load_of(*trigger);
    load.ecn_echoes += feedback.marked ? 1 : 0;
    if (feedback.round_trip)
      load.rtt += (*feedback.round_trip - load.rtt) / (load.rtt > 0ns ? 8 : 1);
    if (feedback.marked) evs_.on_congestion(trigger->ev, false);
    if (mark == wire::PathMark::kAlwaysSkip) report(evs_.retire(trigger->ev, now), trigger->ev);
    // When slow hosts make all round trips long, the planes differ merely by the order in which the
    // hosts serve them. The threshold therefore grows with the round trip.
    const bool is_slow =
        health_.excess_queueing(trigger->plane) >
        std::max(window_.target_delay(), health_.rtt(trigger->plane).smoothed() * 2 / 3);
    if (planes_.sick().contains(trigger->plane) ||
        ((feedback.marked || is_slow) && absorbed_by_plane_limit(trigger->plane, now))) {
      feedback.marked = false;
      feedback.round_trip.reset();
    }
  }
  window_.on_feedback(feedback, now);
  if (!pacer_.is_active()) [[likely]]
    return;
  if (feedback.round_trip) {
    pacer_.on_delivery(*feedback.round_trip - window_.base_rtt(), window_.target_delay(),
                       feedback.marked);
  }
  if (pacer_.is_active()) window_.set_packets(pacer_.packets_in_flight());
}

std::optional<path::EvSet::Probe> PathControl::take_due_probe(Instant now) {
  const auto probe =
      evs_.take_due_probe(health_.delivered_through_any(), health_.longest_timeout(), now);
  if (probe) report(probe->change, probe->ev->index);
  return probe;
}

}  // namespace mrc::transport
