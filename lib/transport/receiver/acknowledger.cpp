#include "transport/receiver/acknowledger.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>

namespace mrc::transport {
namespace {

// The window penalty that a SACK carries, indexed by how full the receive ring is, in quarters. A
// full ring sets no ECN mark, so only the penalty slows the requester down.
constexpr std::array<uint8_t, 4> kPenalties{0, 24, 64, 112};
// A packet counts as at least this many bytes towards the acknowledgement interval.
constexpr uint32_t kLeastPacketWeight = 1024;
// This is a quarter of the smallest PSN window.
constexpr int32_t kMostPacketsWithoutAck = wire::kPacketsPerMpr / 4;

uint8_t flags_of(bool resent) { return resent ? wire::Bth::kRetransmission : 0; }

}  // namespace

void Acknowledger::Trigger::take_from(const wire::Packet& packet, path::Plane arrival,
                                      Instant now) {
  arrived = now;
  psn = packet.bth->psn();
  entropy = packet.entropy();
  timestamp = packet.tseth != nullptr ? packet.tseth->echo() : uint16_t{0};
  has_private_unit = packet.tseth != nullptr && packet.tseth->private_resolution();
  plane = arrival;
  resent = packet.bth->retransmitted();
  congested = packet.congested;
}

Acknowledger::Trigger Acknowledger::trigger_of(const wire::Packet& packet,
                                               path::Plane plane) const {
  Trigger trigger;
  trigger.take_from(packet, plane, now_);
  return trigger;
}

void Acknowledger::on_new(const wire::Packet& packet, path::Plane plane) {
  const wire::Psn psn = packet.bth->psn();
  received_bytes_ += wire::nominal_size(packet.udp->length.get());
  unacknowledged_bytes_ +=
      std::max(static_cast<uint32_t>(packet.payload.size()), kLeastPacketWeight);
  if (packet.bth->ack_requested() && psn.is_after(ack_requested_through_))
    ack_requested_through_ = psn;
  // A packet that was overtaken by a packet with AckReq is acknowledged as if it had AckReq too.
  due_ |= !psn.is_after(ack_requested_through_) || packet.bth->retransmitted() ||
          unacknowledged_bytes_ >= shared_.settings.congestion.ack_interval;
  if (packet.congested || !trigger_is_new_ || psn.is_after(trigger_.psn)) {
    trigger_.take_from(packet, plane, now_);
    trigger_is_new_ = true;
  }
  if (packet.congested) {
    due_ = true;
    flush();
  }
}

void Acknowledger::on_run(uint32_t packets, wire::Psn before, wire::Psn ack_requested,
                          const wire::Packet& last, path::Plane plane) {
  const uint32_t others = packets - 1;
  received_bytes_ += uint64_t{others} * wire::nominal_size(last.udp->length.get());
  unacknowledged_bytes_ +=
      others * std::max(static_cast<uint32_t>(last.payload.size()), kLeastPacketWeight);
  if (ack_requested != before && ack_requested.is_after(ack_requested_through_))
    ack_requested_through_ = ack_requested;
  due_ |= ack_requested_through_.is_after(before);
  on_new(last, plane);
}

[[gnu::noinline]] void Acknowledger::on_duplicate(const wire::Packet& packet, path::Plane plane) {
  due_ = repeat_ack_ = true;
  window_.report_again(packet.bth->psn());
  if (!trigger_is_new_) trigger_ = trigger_of(packet, plane);
}

[[gnu::noinline]] void Acknowledger::on_probe(const wire::Packet& packet, path::Plane plane) {
  flush();
  const auto& peth = packet.control<wire::Peth>();
  Trigger trigger = trigger_of(packet, plane);
  trigger.timestamp = peth.time.echo();
  trigger.probe_id = peth.probe_id.get();
  repeat_ack_ = true;
  window_.report_all_again();
  acknowledge(trigger);
}

void Acknowledger::flush() {
  if (!due_) return;
  acknowledge(trigger_);
  due_ = trigger_is_new_ = false;
}

// In the middle of a message, a transport ACK completes nothing, and the SACK beside it already
// frees the congestion window. Unless it was asked for, it is needed only to move the PSN window.
bool Acknowledger::transport_ack_is_useful() const {
  const int32_t advanced = window_.cumulative() - acknowledged_;
  return advanced > 0 &&
         (messages_acknowledged_ != window_.messages_completed() ||
          ack_requested_through_.is_after(acknowledged_) || advanced >= kMostPacketsWithoutAck);
}

[[gnu::noinline, gnu::flatten]] void Acknowledger::acknowledge(const Trigger& trigger) {
  // A shallow queue may pass only the first frame of an answer. The requester wants a SACK for a
  // probe, and otherwise the transport ACK, so that frame goes first.
  if (trigger.probe_id) send_sack(trigger);
  if (stream_ == wire::StreamId::kRequests &&
      (std::exchange(repeat_ack_, false) || transport_ack_is_useful())) {
    acknowledged_ = window_.cumulative();
    messages_acknowledged_ = window_.messages_completed();
    send_ack(trigger, wire::Syndrome::kAck, acknowledged_);
  }
  if (!trigger.probe_id) window_.mark_reported(trigger.psn);
  for (bool owed = !trigger.probe_id; owed || window_.has_unreported(); owed = false)
    send_sack(trigger);
  unacknowledged_bytes_ = 0;
  // This keeps the two PSNs that on_new() compares within half the PSN space of each other.
  if (stream_ == wire::StreamId::kResponses) acknowledged_ = window_.cumulative();
  if (acknowledged_.is_after(ack_requested_through_)) ack_requested_through_ = acknowledged_;
}

void Acknowledger::send_ack(const Trigger& trigger, wire::Syndrome syndrome, wire::Psn psn) {
  ++shared_.counters.acks_sent;
  peer_.send_control<wire::Aeth>(peer_.reply_ev(trigger.plane, trigger.entropy),
                                 peer_.control_class(),
                                 [&](wire::FrameWriter& writer, wire::Aeth& aeth) {
                                   writer.start(wire::Opcode::kAck, psn);
                                   aeth.syndrome = syndrome;
                                   aeth.msn.set(window_.messages_completed());
                                 });
}

void Acknowledger::send_sack(const Trigger& trigger) {
  const wire::Psn cumulative = window_.cumulative();
  const ReceiveWindow::Bitmap bitmap = window_.take_bitmap();
  // The offset is clamped, because a very old duplicate's offset would wrap in 16 bits and could
  // name a packet that is still missing.
  const int32_t distance =
      std::max<int32_t>(trigger.psn - cumulative, std::numeric_limits<int16_t>::min());
  const uint8_t penalty = flow_control_ ? kPenalties[shared_.receive_backlog()] : 0;
  const auto fill = [&](wire::FrameWriter& writer, wire::Sack& sack) {
    writer.start(wire::on_stream(wire::Opcode::kSack, stream_),
                 trigger.probe_id ? wire::Psn() : cumulative, flags_of(trigger.resent));
    sack.seth.set_flags(trigger.congested ? wire::PathMark::kSkipOnce : wire::PathMark::kNone,
                        trigger.probe_id.has_value());
    sack.seth.trigger.set(trigger.probe_id.value_or(static_cast<uint16_t>(distance)));
    sack.seth.entropy.set(trigger.entropy.joined(shared_.settings.routing.entropy_order));
    sack.seth.requester_qp.set(static_cast<uint16_t>(peer_.qpn()));
    sack.seth.responder_qp.set(static_cast<uint16_t>(qpn_));
    sack.seth.cumulative.set(cumulative.value());
    sack.seth.bitmap_offset.set(static_cast<uint16_t>(bitmap.base - cumulative));
    sack.seth.bitmap.set(bitmap.bits);
    if (dynamic_mpr_ != 0)
      sack.seth.mpr = std::max<uint8_t>(dynamic_mpr_ >> shared_.receive_backlog(), 1);
    // The echo includes the time that the trigger spent in the responder, so that the requester can
    // subtract that time from the round trip.
    const Duration service = trigger.has_private_unit ? 0ns : now_ - trigger.arrived;
    sack.cc.timestamp.set(
        static_cast<uint16_t>(trigger.timestamp + (service.count() >> wire::Tseth::kTickShift)));
    sack.cc.restore_and_penalty = penalty;
    sack.cc.out_of_order.set(static_cast<uint16_t>(window_.waiting()));
    sack.cc.received_units.set(static_cast<uint32_t>((received_bytes_ + 255) / 256));
  };
  ++shared_.counters.sacks_sent;
  shared_.counters.penalties_sent += penalty > 0 ? 1 : 0;
  peer_.send_control<wire::Sack>(peer_.reply_ev(trigger.plane, trigger.entropy),
                                 peer_.control_class(), fill);
}

void Acknowledger::send_nack(const wire::Packet& packet, path::Plane plane,
                             wire::NackReason reason) {
  const bool trimmed = packet.trim != wire::Trim::kNone;
  ++shared_.counters.nacks_sent;
  send_neth(wire::on_stream(wire::Opcode::kNack, stream_), trigger_of(packet, plane), reason,
            trimmed ? packet.udp->length.get() : uint16_t{0});
}

// The last transport ACK may have been lost, and the program that is to post the receive may be
// waiting for what that ACK completes. So the ACK goes again with the NAK of the expected packet.
void Acknowledger::send_rnr_nak(const wire::Packet& packet, path::Plane plane, uint8_t timer) {
  const Trigger trigger = trigger_of(packet, plane);
  if (trigger.psn == window_.expected())
    send_ack(trigger, wire::Syndrome::kAck, window_.cumulative());
  ++shared_.counters.rnr_naks_sent;
  send_neth(wire::Opcode::kRnrNak, trigger, wire::Neth::rnr_reason(timer), 0);
}

[[gnu::noinline]] void Acknowledger::send_neth(wire::Opcode opcode, const Trigger& trigger,
                                               wire::NackReason reason, uint16_t udp_length) {
  const auto fill = [&](wire::FrameWriter& writer, wire::Neth& neth) {
    writer.start(opcode, trigger.psn, flags_of(trigger.resent));
    if (udp_length != 0) writer.udp().length.set(udp_length);
    neth.reason = reason;
    neth.entropy.set(trigger.entropy.joined(shared_.settings.routing.entropy_order));
    neth.requester_qp.set(static_cast<uint16_t>(peer_.qpn()));
    neth.responder_qp.set(static_cast<uint16_t>(qpn_));
    neth.sequence.set(trigger.psn.value());
    neth.cc_type_and_flags = wire::Neth::kTimestampCcType;
    neth.timestamp.set(trigger.timestamp);
  };
  peer_.send_control<wire::Neth>(peer_.reply_ev(trigger.plane, trigger.entropy),
                                 peer_.control_class(), fill);
}

// A shallow queue may pass only the first frame of each report. So every second NAK goes without
// the ACK, whose news its MSN repeats.
void Acknowledger::send_fatal(std::optional<wire::Syndrome> syndrome, wire::Psn psn) {
  if (!syndrome || fatal_reports_++ % 2 == 0)
    send_ack(trigger_, wire::Syndrome::kAck, window_.cumulative());
  if (syndrome) return send_ack(trigger_, *syndrome, psn);
  Trigger trigger = trigger_;
  trigger.psn = psn;
  ++shared_.counters.nacks_sent;
  send_neth(wire::Opcode::kNack, trigger, wire::NackReason::kUnexpectedEvent, 0);
}

}  // namespace mrc::transport
