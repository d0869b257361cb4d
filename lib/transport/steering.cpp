#include "transport/steering.hpp"

#include <algorithm>
#include <optional>

namespace mrc::transport {
namespace {

constexpr uint32_t kWriteOverhead = sizeof(wire::UdpHeader) + sizeof(wire::Bth) +
                                    sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth) +
                                    wire::kIcrcSize;

}  // namespace

Steering::Steering(Context& context, const path::EvProfile& profile,
                   const path::PlaneHealth& health, uint32_t path_mtu)
    : counters_(context.counters),
      health_(health),
      window_(context.settings.congestion, context.settings.planes(),
              wire::nominal_size(path_mtu + kWriteOverhead)),
      evs_(profile, context.settings.routing.spray, context.random),
      adapts_(!context.settings.congestion.fixed) {}

void Steering::count(path::EvSet::Change change) {
  using Change = path::EvSet::Change;
  counters_.evs_suspected += change == Change::kSuspected ? 1 : 0;
  counters_.evs_retired += change == Change::kRetired ? 1 : 0;
  counters_.evs_restored += change == Change::kRestored ? 1 : 0;
}

bool Steering::is_planes_own(path::Plane plane, Instant now) {
  return adapts_ && limits_.absorb(plane, health_.rtt(plane).smoothed(), now);
}

void Steering::on_lost(const SentPacket& packet, LossCause cause, Instant now) {
  on_left_network(packet);
  switch (cause) {
    case LossCause::kTrimmed: evs_.on_congestion(packet.ev, true); [[fallthrough]];
    case LossCause::kTrimmedLastHop:
      if (!is_planes_own(packet.plane, now)) window_.on_trim(packet.size, now);
      return;
    case LossCause::kOvertaken:
      // A responder that is behind loses packets itself, whatever their path.
      if (packet.sent_at > last_penalty_ + health_.longest_patience()) {
        count(evs_.on_loss(packet.ev, packet.sent_at, window_.base_rtt(), now));
      }
      if (health_.excess_queueing(packet.plane) > window_.target_delay() / 4 &&
          is_planes_own(packet.plane, now))
        return;
      [[fallthrough]];
    case LossCause::kTimeout: return window_.on_loss(packet.size);
    case LossCause::kUnrelated: return;
  }
}

void Steering::on_feedback(const SentPacket* trigger, wire::PathMark mark,
                           congestion::Nscc::Feedback feedback, Instant now) {
  if (feedback.penalty > 0) last_penalty_ = now;
  feedback.marked = mark == wire::PathMark::kSkipOnce;
  counters_.ecn_echoes += feedback.marked ? 1 : 0;
  if (trigger != nullptr) {
    if (feedback.marked) evs_.on_congestion(trigger->ev, false);
    if (mark == wire::PathMark::kAlwaysSkip) count(evs_.retire(trigger->ev, now));
    // Where hosts make all round trips long, planes differ by the order in which they are served.
    const bool is_slow =
        health_.excess_queueing(trigger->plane) >
        std::max(window_.target_delay(), health_.rtt(trigger->plane).smoothed() * 2 / 3);
    if ((feedback.marked || is_slow) && is_planes_own(trigger->plane, now)) {
      feedback.marked = false;
      feedback.round_trip.reset();
    }
  }
  window_.on_feedback(feedback, now);
}

std::optional<path::EvSet::Probe> Steering::take_due_probe(Instant now) {
  const auto probe =
      evs_.take_due_probe(health_.delivered_through_any(), health_.longest_patience(), now);
  if (probe) count(probe->change);
  return probe;
}

}  // namespace mrc::transport
