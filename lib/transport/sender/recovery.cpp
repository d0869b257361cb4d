#include "transport/sender/recovery.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "wire/transport_headers.hpp"

namespace mrc::transport {
namespace {

using State = SentPacket::State;

constexpr Duration kMostReordering = 2ms;
// Each loss shrinks the tolerated reordering by one part in this many, so that a past spell of
// reordering is forgotten.
constexpr int kReorderingDecay = 64;

bool bitmap_shows_missing(const DeliveryReport& report, PacketNumber number) {
  const PacketNumber bit = number - report.bitmap_base;
  return bit >= 0 && bit < wire::kSackBits && (report.bitmap >> bit & 1) == 0;
}

}  // namespace

Recovery::Recovery(EngineShared& shared, Peer& peer, uint32_t path_mtu)
    : planes_(shared.settings.planes()),
      counters_(shared.counters),
      least_allowance_(shared.settings.congestion.base_rtt.value_or(0ns)),
      health_(planes_, {.least_silence = 10 * shared.settings.congestion.host_delay,
                        .jitter = shared.settings.congestion.host_delay + least_allowance_}),
      path_control_(shared, peer.profile(), peer.plane_records(), health_, path_mtu) {}

void Recovery::on_resent(PacketNumber number, const path::Ev& ev, Instant now) {
  packets_.mark_resent(number, ev, now);
  path_control_.on_sent(ev.plane, packets_[number].size);
}

void Recovery::declare_lost(PacketNumber number, LossCause cause, Instant now) {
  if (packets_[number].state != State::kInFlight) return;
  path_control_.on_lost(packets_[number], cause, now);
  packets_.mark_lost(number);
}

void Recovery::declare_oldest_lost(Instant now) {
  for (PacketNumber number = cumulative_end_; number < packets_.end(); ++number) {
    if (packets_[number].state != State::kDelivered)
      return declare_lost(number, LossCause::kTimeout, now);
  }
}

void Recovery::pass_on_feedback(const DeliveryReport& report, Instant now) {
  congestion::Nscc::Feedback feedback{std::nullopt, false, report.penalty, report.restore};
  const SentPacket* trigger =
      report.trigger && packets_.remembers(*report.trigger) ? &packets_[*report.trigger] : nullptr;
  if (trigger != nullptr && trigger->resent != report.trigger_was_resend) trigger = nullptr;
  if (trigger != nullptr) {
    // The echo is our timestamp plus the responder's service time. The echo of an earlier copy of
    // the packet gives an impossibly long service time, and so no sample of the round trip.
    const auto stamp = static_cast<uint16_t>(trigger->sent_at.time_since_epoch().count() >>
                                             wire::Tseth::kTickShift);
    const Duration service(int64_t{static_cast<uint16_t>(report.echo - stamp)}
                           << wire::Tseth::kTickShift);
    if (service < now - trigger->sent_at) {
      feedback.round_trip = now - trigger->sent_at - service;
      health_.on_response(trigger->plane, trigger->sent_at);
    }
  }
  path_control_.on_feedback(trigger, report.mark, feedback, now);
}

void Recovery::abandon(PacketNumber number) {
  ++delivered_beyond_;
  packets_.mark_delivered(number);
}

void Recovery::note_reordering(const SentPacket& packet) {
  reordering_ = std::max(reordering_, std::min(Duration(packet.overtaken), kMostReordering));
}

Duration Recovery::reordering_allowance() const {
  return std::max({health_.least_rtt() / 2, least_allowance_, reordering_ + reordering_ / 2});
}

inline void Recovery::deliver(PacketNumber number, Instant now, Deliveries& deliveries) {
  const SentPacket& packet = packets_[number];
  if (packet.state == State::kDelivered) return;
  path_control_.on_delivered(packet);
  // If the acknowledgement comes less than a round trip after a retransmission, the original
  // arrived, and was only reordered.
  if (packet.overtaken != 0 && (!packet.resent || now - packet.sent_at < health_.least_rtt())) {
    note_reordering(packet);
    path_control_.on_overtaken(packet, now);
  }
  // A resent packet proves nothing about a plane, because either copy may have arrived.
  if (!packet.resent) deliveries.add(packet.plane, packet.sent_at);
  deliveries.any = true;
  counters_.bytes_acknowledged += packet.payload;
  ++delivered_beyond_;
  packets_.mark_delivered(number);
}

void Recovery::deliver_through(PacketNumber end, Instant now, Deliveries& deliveries) {
  while (cumulative_end_ < end) {
    const SentPacket& packet = packets_[cumulative_end_];
    if (end - cumulative_end_ > 1 && packet.is_plainly_in_flight()) {
      deliver_range(end, deliveries);
    } else {
      deliver(cumulative_end_++, now, deliveries);
      --delivered_beyond_;
    }
  }
}

// Acts like deliver() for as many packets as were sent once and arrived in order, but tells the
// congestion window and each plane only the sums.
void Recovery::deliver_range(PacketNumber end, Deliveries& deliveries) {
  const Scoreboard::Range range = packets_.mark_range_delivered(cumulative_end_, end, planes_);
  cumulative_end_ = range.end;
  path_control_.on_range_delivered(range.size);
  for (const path::Plane plane : range.planes) {
    const auto& [newest, packets, largest_size] = range.shares[plane];
    path_control_.planes().on_range_delivered(plane, packets, static_cast<uint16_t>(largest_size));
    deliveries.add(plane, newest->sent_at);
  }
  deliveries.any = true;
  counters_.bytes_acknowledged += range.payload;
}

void Recovery::credit_planes(const Deliveries& deliveries, Instant now) {
  for (const path::Plane plane : deliveries.planes)
    health_.on_delivery(plane, deliveries.newest[plane], now);
}

void Recovery::on_transport_ack(PacketNumber end, Instant now) {
  Deliveries deliveries;
  deliver_through(end, now, deliveries);
  credit_planes(deliveries, now);
  packets_.forget_before(end);
}

// SACKs are reordered too, and a packet that an old SACK shows missing may have arrived since. Only
// the newest SACK may therefore declare losses.
bool Recovery::is_newest(const DeliveryReport& report) {
  const bool went_back = wire::Psn(received_units_).is_after(wire::Psn(report.received_units));
  if (!went_back) received_units_ = report.received_units;
  return !went_back && report.cumulative_end == cumulative_end_;
}

bool Recovery::on_report(const DeliveryReport& report, Instant now) {
  Deliveries deliveries;
  deliver_through(report.cumulative_end, now, deliveries);
  const PacketNumber known = std::max<PacketNumber>(cumulative_end_ - report.bitmap_base, 0);
  for (uint64_t bits = known < wire::kSackBits ? report.bitmap >> known << known : 0; bits != 0;
       bits &= bits - 1) {
    deliver(report.bitmap_base + std::countr_zero(bits), now, deliveries);
  }
  if (report.trigger && packets_.holds(*report.trigger)) {
    const SentPacket& packet = packets_[*report.trigger];
    if (packet.resent && !report.trigger_was_resend) note_reordering(packet);
    deliver(*report.trigger, now, deliveries);
  }
  credit_planes(deliveries, now);
  if (report.probe_id && (*report.probe_id & path::EvSet::kProbeMark) != 0) {
    path_control_.on_probe_answered(*report.probe_id, now);
  } else if (report.probe_id) {
    health_.on_probe_answered(*report.probe_id, now);
    path_control_.follow_avoided_planes(now);
  }
  pass_on_feedback(report, now);
  if (!is_newest(report) || cumulative_end_ == packets_.end()) return deliveries.any;

  for (path::Plane plane = 0; plane < planes_; ++plane) find_losses(report, plane, now);
  return deliveries.any || packets_[cumulative_end_].state == State::kDelivered;
}

void Recovery::find_losses(const DeliveryReport& report, path::Plane plane, Instant now) {
  // If the responder holds exactly as many out-of-order packets as we know to be delivered, then
  // every other packet is missing, even outside the bitmap.
  const bool nothing_unreported = report.out_of_order_count == delivered_beyond_;
  for (auto next = packets_.oldest_in_flight(plane); next;) {
    const PacketNumber number = *next;
    SentPacket& packet = packets_[number];
    const Duration overtaken = health_.delivered_through(plane) - packet.sent_at;
    if (overtaken <= 0ns) break;
    next = packets_.next_on_list(number);
    if (!nothing_unreported && number != cumulative_end_ && !bitmap_shows_missing(report, number)) {
      if (health_.probed_twice_through(plane) > packet.sent_at &&
          health_.probed_twice_through(plane) - packet.sent_at > reordering_allowance()) {
        declare_lost(number, LossCause::kUnrelated, now);
      }
      continue;
    }
    if (!packet.resent)
      packet.overtaken = static_cast<uint32_t>(std::min(overtaken, kMostReordering).count());
    const Duration allowance = reordering_allowance();
    if (overtaken <= allowance) continue;
    if (!packet.resent || health_.probed_through(plane) - packet.sent_at > allowance) {
      reordering_ -= reordering_ / kReorderingDecay;
      declare_lost(number, LossCause::kOvertaken, now);
    } else if (health_.may_probe_early(plane, now)) {
      urgent_probes_.insert(plane);
    }
  }
}

Instant Recovery::probe_due(path::Plane plane) const {
  if (health_.avoided().contains(plane)) return health_.recovery_probe_due(plane);
  const auto oldest = packets_.oldest_in_flight(plane);
  // A silent plane is probed even if its packets have been acknowledged over other planes, because
  // it may be losing the responses.
  if (health_.silent(plane)) return health_.probe_due(plane, kLongAgo);
  return oldest ? health_.probe_due(plane, packets_[*oldest].sent_at) : kNever;
}

void Recovery::evacuate(path::Plane plane, Instant now) {
  while (const auto stranded = packets_.oldest_in_flight(plane))
    declare_lost(*stranded, LossCause::kUnrelated, now);
}

[[gnu::noinline]] void Recovery::review_planes(path::PlaneSet linked, Holdup holdup, Instant now) {
  health_.set_linked(linked);
  for (const path::Plane plane : path_control_.planes().review(holdup, now)) {
    ++counters_.planes[plane].times_avoided;
    evacuate(plane, now);
  }
  path_control_.follow_avoided_planes(now);
}

Instant Recovery::next_probe() const {
  if (!urgent_probes_.empty()) return kLongAgo;
  Instant due = kNever;
  for (path::Plane plane = 0; plane < planes_; ++plane) due = std::min(due, probe_due(plane));
  return due;
}

path::PlaneSet Recovery::take_due_probes(path::PlaneSet linked, Instant now) {
  path::PlaneSet due = std::exchange(urgent_probes_, {});
  bool needs_reference = false;
  health_.set_linked(linked);
  for (path::Plane plane = 0; plane < planes_; ++plane) {
    if (now < probe_due(plane)) continue;
    const bool was_avoided = health_.avoided().contains(plane);
    if (!was_avoided && health_.judge(plane, now)) {
      ++counters_.planes[plane].times_avoided;
      path_control_.follow_avoided_planes(now);
    } else {
      needs_reference |= !was_avoided && health_.silent(plane);
      due.insert(plane);
    }
    if (health_.avoided().contains(plane)) evacuate(plane, now);
  }
  // A silent plane may be dead, or the peer may be silent. A probe on another plane shows which.
  const path::PlaneSet reference_planes = linked - health_.avoided() - due;
  if (needs_reference && !reference_planes.empty()) {
    last_reference_plane_ = reference_planes.after(last_reference_plane_);
    due.insert(last_reference_plane_);
  }
  return due;
}

}  // namespace mrc::transport
