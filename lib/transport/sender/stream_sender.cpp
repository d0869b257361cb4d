#include "transport/sender/stream_sender.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace mrc::transport {
namespace {

// A stream that waits for a response asks this often whether its peer is alive.
constexpr Duration kPeerCheckInterval = 250ms;

}  // namespace

StreamSender::StreamSender(EngineShared& shared, Peer& peer, const MessageQueue& queue,
                           const Parameters& parameters)
    : shared_(shared),
      peer_(peer),
      queue_(queue),
      parameters_(parameters),
      psn_window_(parameters.psn_window),
      packetizer_(shared, peer, queue, parameters.domain, parameters.path_mtu, parameters.first_psn,
                  parameters.expected_from_peer),
      retries_(parameters.retry),
      recovery_(shared, peer, parameters.path_mtu) {}

[[gnu::noinline]] void StreamSender::prepare(PacketNumber packets) {
  recovery_.reserve(std::min<uint64_t>(packets, parameters_.psn_window));
  if (!evs().in_use()) evs().apply(peer_.paths(peer_.profile()));
  prepared_for_ = packets < parameters_.psn_window ? packets : INT64_MAX;
}

void StreamSender::describe(QpStatus& status) const {
  const PathControl& path_control = recovery_.path_control();
  status.packets_resent += packetizer_.packets_resent();
  status.packets_sent += static_cast<uint64_t>(packets().end()) + packetizer_.packets_resent();
  status.bytes_sent += packetizer_.bytes_sent();
  status.trims += path_control.trims();
  status.ecn_echoes += path_control.ecn_echoes();
  status.window = std::max(status.window, path_control.window().window());
  status.packets_outstanding += static_cast<uint32_t>(packets_outstanding());
  status.avoided_planes =
      status.avoided_planes | recovery_.avoided_planes() | peer_.reported_down();
  for (const path::Plane plane : path::PlaneSet::first(shared_.settings.planes())) {
    if (status.symptoms[plane].kind == path::PlaneSymptom::Kind::kNone)
      status.symptoms[plane] = symptom_of(plane);
  }
  for (const path::Plane plane : path_control.evs().planes() - status.avoided_planes) {
    if (recovery_.health().delivered_through(plane) == kLongAgo) continue;
    status.rtt = std::max(status.rtt, recovery_.health().rtt(plane).smoothed());
  }
}

void StreamSender::on_queued(Instant now) {
  if (!idle_) return;
  idle_ = false;
  on_progress(now);
}

PacketNumber StreamSender::number_of(wire::Psn psn) const {
  const PacketNumber near = recovery_.packets().first();
  return near + (psn - packetizer_.psn_of(near));
}

uint64_t StreamSender::message_of(PacketNumber packet) const {
  const uint32_t distance =
      recovery_.packets()[packet].message - static_cast<uint32_t>(queue_.oldest());
  return queue_.oldest() + distance;
}

path::PlaneSet StreamSender::linked_planes() const {
  return (peer_.linked_planes() & ev_set().planes()).preferably_without(peer_.reported_down());
}

// An avoided plane is used only if no other has a link. If the other planes are at their limits, or
// have no room in the outbox, the sender waits. A timeout's resend heeds no limit.
path::PlaneSet StreamSender::usable_planes() const {
  const PlaneControl& planes = recovery_.path_control().planes();
  const path::PlaneSet open = open_planes();
  if ((recovery_.avoided_planes() | peer_.reported_down() | planes.full()).empty()) return open;
  const path::PlaneSet in_use = linked_planes().preferably_without(recovery_.avoided_planes());
  return open & (timed_out_ ? in_use.preferably_without(planes.full()) : in_use - planes.full());
}

[[gnu::noinline]] void StreamSender::review_planes(Instant now) {
  const bool has_packets = recovery_.packets().has_lost() || may_send_new();
  const Holdup holdup = !has_packets                    ? Holdup::kOldestPacket
                        : recovery_.window().has_room() ? Holdup::kNone
                                                        : Holdup::kCongestionWindow;
  recovery_.review_planes(linked_planes(), holdup, now);
  for (const path::Plane plane : recovery_.path_control().planes().diagnosis().take_news())
    shared_.report_plane(peer_.address(), plane, symptom_of(plane));
}

path::PlaneSymptom StreamSender::symptom_of(path::Plane plane) const {
  path::PlaneSymptom symptom = recovery_.path_control().planes().diagnosis().symptom(plane);
  if (symptom.kind != path::PlaneSymptom::Kind::kMtu) return symptom;
  const Settings& settings = shared_.settings;
  const auto& outer_headers = ev_set().profile().outer_headers();
  symptom.needed_mtu = static_cast<uint16_t>(wire::FrameTemplate::packet_size(
      outer_headers ? outer_headers->encapsulation : settings.routing.encapsulation(),
      settings.address.is_v4(), parameters_.path_mtu));
  return symptom;
}

bool StreamSender::may_send_new() const {
  const PacketNumber next = packets().end();
  if (next == queue_.end_packet() || next >= held_from_ || unreadable_ != kNoMessage ||
      rnr_wait_.is_active() || packets_outstanding() >= psn_window_)
    return false;
  const Message& message = queue_[sending_];
  const bool takes_slot = message.is_write_with_immediate() && next == message.first_packet;
  return !takes_slot || immediates_in_flight_ < parameters_.max_immediates;
}

[[gnu::noinline, gnu::flatten]] size_t StreamSender::transmit(size_t budget, bool has_next_turn,
                                                              Instant now) {
  congestion::Pacer& pacer = recovery_.path_control().pacer();
  if (pacer.is_active()) budget = std::min<size_t>(budget, 1);
  size_t sent = 0;
  while (sent < budget && !failure_ && wants_to_send()) {
    const path::PlaneSet planes = usable_planes();
    if (planes.empty()) break;
    const size_t packets =
        recovery_.packets().has_lost()
            ? static_cast<size_t>(resend(*recovery_.next_to_resend(), now))
            : send_new(planes, budget - sent, has_next_turn && !pacer.is_active(), now);
    if (packets == 0) break;
    sent += packets;
  }
  if (pacer.is_active() && sent > 0) pacer.on_sent(now);
  return sent;
}

size_t StreamSender::send_new(path::PlaneSet planes, size_t budget, bool has_next_turn,
                              Instant now) {
  const Scoreboard& packets = recovery_.packets();
  const PacketNumber first = packets.end();
  const PacketNumber limit =
      std::min({queue_.end_packet(), held_from_, packets.first() + psn_window_});
  const PacketNumber stop = std::min(first + static_cast<PacketNumber>(budget), limit);
  // Near the end, the program may be waiting for the completions of this turn.
  const PacketNumber pause = has_next_turn && limit - stop >= stop - first ? limit : stop;
  const bool acks_each = recovery_.window().window() < shared_.settings.congestion.ack_interval;
  const path::PlaneSet open = shared_.outbox.open();
  do {
    if (stop - packets.end() > PacketNumber{SendRun::kShortest} && !acks_each)
      send_run(planes, stop, now);
  } while (send_next(planes, acks_each || packets.end() + 1 == pause, now) &&
           packets.end() != stop && shared_.outbox.open() == open);
  const auto sent = static_cast<size_t>(packets.end() - first);
  if (sent > 0 && first == packets.first()) on_progress(now);
  return sent;
}

// A packet asks for an acknowledgement if no other packet may follow it soon.
bool StreamSender::send_next(path::PlaneSet planes, bool is_final, Instant now) {
  const auto start = source().start_of(sending_);
  if (!start && parameters_.stream == wire::StreamId::kRequests) [[unlikely]] {
    on_unreadable(sending_);
    return false;
  }
  const PathControl& path_control = recovery_.path_control();
  const Message& message = queue_[sending_];
  const PacketNumber packet = recovery_.packets().end();
  const Packetizer::Piece piece = packetizer_.piece_of(message, packet);
  const uint32_t immediates =
      immediates_in_flight_ + (message.is_write_with_immediate() && piece.offset == 0 ? 1 : 0);
  const path::Ev& ev = evs().next(planes);
  const bool goes_idle = is_final || !path_control.window().has_room(piece.nominal_size) ||
                         path_control.planes().has_room_for_one_only(ev.plane) ||
                         (piece.is_last && immediates == parameters_.max_immediates &&
                          queue_[sending_ + 1].is_write_with_immediate());
  if (!packetizer_.send({sending_, packet, false, goes_idle}, piece, start, ev, now)) [[unlikely]]
    return false;
  recovery_.on_sent(sending_, piece.nominal_size, static_cast<uint16_t>(piece.size), ev, now);
  immediates_in_flight_ = immediates;
  sending_ += piece.is_last ? 1 : 0;
  return !goes_idle;
}

// The planes take turns, so the one with the least room bounds them all.
size_t StreamSender::longest_run(path::PlaneSet planes, uint32_t nominal_size) const {
  const PathControl& path_control = recovery_.path_control();
  const auto count = static_cast<size_t>(std::popcount(planes.mask()));
  size_t on_each = SendRun::kLongest;
  for (const path::Plane plane : planes) {
    const size_t in_outbox = shared_.outbox.room_while_open(peer_.queue_of(plane));
    on_each = std::min({on_each, peer_.is_self() ? in_outbox / count : in_outbox,
                        path_control.planes().room_below_limit(plane)});
  }
  return std::min(
      {SendRun::kLongest, on_each * count, path_control.window().room_for(nominal_size)});
}

// The run leaves its last packet to send_next(), which decides whether that packet needs AckReq.
[[gnu::noinline, gnu::flatten]] void StreamSender::send_run(path::PlaneSet planes,
                                                            PacketNumber stop, Instant now) {
  if (queue_[sending_].awaits_response()) return;
  SendRun run;
  run.operation = queue_[sending_].operation();
  run.first = recovery_.packets().end();
  const Packetizer::Piece piece = packetizer_.piece_of(queue_[sending_], run.first);
  run.payload = static_cast<uint16_t>(piece.size);
  run.nominal_size = piece.nominal_size;
  const size_t most =
      std::min(longest_run(planes, run.nominal_size) + 1, static_cast<size_t>(stop - run.first));
  if (most <= SendRun::kShortest) return;
  const size_t found = packetizer_.find_run(sending_, most, run);
  if (found <= SendRun::kShortest) return;
  run.count = found - 1;
  if (!shared_.outbox.allocate(std::span(run.frames).first(run.count))) return;

  choose_evs(planes, run);
  recovery_.on_sent(run, now);
  packetizer_.send_run(run, now);
  sending_ += run.packets[run.count].index - static_cast<uint32_t>(sending_);
}

void StreamSender::choose_evs(path::PlaneSet planes, SendRun& run) {
  const auto count = static_cast<uint32_t>(run.count);
  const uint32_t step = run.planes = std::min<uint32_t>(std::popcount(planes.mask()), count);
  for (uint32_t first = 0; first < step; ++first) {
    const SendRun::Share share =
        run.shares[first] = {evs().next_plane(planes), first, (count - first + step - 1) / step};
    size_t index = first;
    evs().next_on(share.plane, share.count, [&](const path::Ev& ev) {
      run.packets[index].ev = &ev;
      index += step;
    });
  }
  evs().set_last_plane(run.packets[count - 1].ev->plane);
}

[[gnu::noinline]] bool StreamSender::resend(PacketNumber packet, Instant now) {
  const SentPacket& record = recovery_.packets()[packet];
  // The planes in use may answer every probe and yet lose all large packets, so a QP that is stuck
  // tries the other planes too.
  const path::PlaneSet planes =
      retries_.is_stuck(now)
          ? open_planes()
          : usable_planes().preferably_without(recovery_.path_control().planes().sick());
  const path::Ev& ev = evs().next(planes.preferably_without(path::PlaneSet::only(record.plane)));
  if (repeat(packet, ev, now)) {
    recovery_.on_resent(packet, ev, now);
    timed_out_ = false;
    return true;
  }
  if (message_of(packet) >= unreadable_) recovery_.abandon(packet);
  return false;
}

[[gnu::noinline, gnu::flatten]] bool StreamSender::repeat(PacketNumber packet, const path::Ev& ev,
                                                          Instant now) {
  const uint64_t index = message_of(packet);
  const auto start = source().start_of(index);
  if (!start && parameters_.stream == wire::StreamId::kRequests) {
    on_unreadable(index);
    return false;
  }
  const Packetizer::Piece piece = packetizer_.piece_of(queue_[index], packet);
  return packetizer_.send({index, packet, true, true}, piece, start, ev, now);
}

// The stream fails only after the requests before `message` have completed, so that completions
// stay in order.
[[gnu::noinline]] void StreamSender::on_unreadable(uint64_t message) {
  unreadable_ = std::min(unreadable_, message);
  if (unreadable_ > queue_.oldest()) return;
  if (!wire::is_atomic(queue_[unreadable_].operation())) return fail(kBadGatherList);
  fail({IBV_WC_LOC_LEN_ERR, "the scatter list of an atomic must hold exactly 8 bytes"});
}

void StreamSender::on_progress(Instant now) {
  retries_.on_progress(now);
  ack_wait_.on_progress(now);
}

void StreamSender::on_acknowledged(PacketNumber end, Instant now) {
  recovery_.on_transport_ack(end, now);
  ack_wait_.on_ack();
  refusals_ = 0;
  timed_out_ = false;
  paused_until_ = kNever;
  if (rnr_wait_.refused() < end) rnr_wait_.end();
  on_progress(now);
}

void StreamSender::on_completed(uint32_t immediates) {
  immediates_in_flight_ -= immediates;
  if (unreadable_ != kNoMessage) on_unreadable(unreadable_);
  idle_ = queue_.empty();
}

[[gnu::noinline, gnu::flatten]] void StreamSender::on_sack(const wire::Packet& packet,
                                                           Instant now) {
  review_planes_if_due(now);
  const auto& [seth, cc] = packet.control<wire::Sack>();
  const PacketNumber cumulative = number_of(seth.cack_psn());
  DeliveryReport report{};
  report.cumulative_end = cumulative + 1;
  report.bitmap_base = cumulative + seth.sack_offset();
  report.bitmap = seth.bitmap.get();
  report.out_of_order_count = cc.out_of_order_count();
  report.received_units = cc.received_units.get();
  report.trigger_was_resend = packet.bth->retransmitted();
  report.mark = seth.mark();
  report.echo = cc.timestamp.get();
  report.penalty = cc.window_penalty();
  report.restore = cc.restore_window();
  if (seth.answers_probe()) {
    report.probe_id = seth.trigger.get();
  } else {
    report.trigger = cumulative + seth.trigger_offset();
  }

  const PacketNumber end = recovery_.packets().end();
  const PacketNumber bitmap_end =
      report.bitmap_base + wire::kSackBits - std::countl_zero(report.bitmap);
  if (report.cumulative_end > end || (report.bitmap != 0 && bitmap_end > end)) {
    return shared_.counters.drop(Drop::kStrayResponse);
  }
  if (parameters_.dynamic_mpr && seth.mpr == 0) {
    ++shared_.counters.sacks_without_mpr;
  } else if (parameters_.dynamic_mpr && report.cumulative_end > sacked_through_) {
    psn_window_ = std::min(seth.mpr * wire::kPacketsPerMpr, parameters_.psn_window);
  }
  sacked_through_ = std::max(sacked_through_, report.cumulative_end);
  if (recovery_.on_report(report, now) || packets().empty()) on_progress(now);
  if (refusals_ > 0) review_hold();
  if (rnr_wait_.is_active() &&
      packets()[rnr_wait_.refused()].state == SentPacket::State::kDelivered)
    rnr_wait_.end();
  if (report.cumulative_end == recovery_.packets().first() && immediate_is_held()) [[unlikely]]
    on_immediate_held(report.probe_id.has_value(), now);
}

bool StreamSender::immediate_is_held() const {
  const Scoreboard& packets = recovery_.packets();
  if (packets.empty() || recovery_.cumulative_end() != packets.first() ||
      packets[packets.first()].state != SentPacket::State::kDelivered) {
    return false;
  }
  const uint64_t index = message_of(packets.first());
  return index < unreadable_ && queue_[index].is_write_with_immediate() &&
         queue_[index].end_packet == packets.first() + 1;
}

[[gnu::noinline]] void StreamSender::on_immediate_held(bool by_probe_answer, Instant now) {
  ack_wait_.on_held(now);
  // The failure belongs to the oldest request, so it waits for any earlier READ.
  if (by_probe_answer && ack_wait_.solicited_after_limit() &&
      message_of(packets().first()) == queue_.oldest()) {
    return fail({IBV_WC_RNR_RETRY_EXC_ERR,
                 "the peer posted no receive for an immediate in the time that rnr_retry allows; "
                 "post receives earlier, or set rnr_retry to 7"});
  }
  // The peer owes no answer until it is asked again, so the ACK timeout counts from then.
  if (waits_only_for_ack()) retries_.on_progress(ack_solicitation_due());
}

[[gnu::noinline]] void StreamSender::on_nack(const wire::Packet& packet, Instant now) {
  const auto& neth = packet.control<wire::Neth>();
  const PacketNumber number = number_of(neth.psn());
  if (!recovery_.packets().holds(number)) return shared_.counters.drop(Drop::kStrayResponse);
  ++shared_.counters.nacks_received;
  switch (neth.reason) {
    case wire::NackReason::kTrimmed:
    case wire::NackReason::kTrimmedLastHop:
    case wire::NackReason::kNoBitmap:
    case wire::NackReason::kNoPacketBuffer:
    case wire::NackReason::kNoResource:
    case wire::NackReason::kOutOfWindow: break;
    case wire::NackReason::kUnexpectedEvent:
      return fail({IBV_WC_REM_OP_ERR,
                   "the peer reported that its QP failed; check whether the peer's CQ overran"});
    default: return fail({IBV_WC_BAD_RESP_ERR, "the peer sent a NACK with a reserved reason"});
  }
  const SentPacket& record = recovery_.packets()[number];
  const bool about_older_copy = record.resent && !packet.bth->retransmitted();
  if (record.state != SentPacket::State::kInFlight || about_older_copy) return;
  recovery_.on_nack(record, now);
  if (!recovery_.peer_awaits_receive() && !retries_.on_nack(record.sent_at, now)) {
    return fail({IBV_WC_RETRY_EXC_ERR, "the peer kept refusing packets until the retries ran out"});
  }
  if (neth.reason > wire::NackReason::kTrimmedLastHop) back_off(record.sent_at, now);
  recovery_.declare_lost(number,
                         neth.reason == wire::NackReason::kTrimmed ? LossCause::kTrimmed
                         : neth.reason == wire::NackReason::kTrimmedLastHop
                             ? LossCause::kTrimmedLastHop
                             : LossCause::kUnrelated,
                         now);
}

// The echoed timestamp tells the NAK of the latest copy from a late NAK of an earlier one.
[[gnu::noinline]] void StreamSender::on_rnr_nak(const wire::Packet& packet, Instant now) {
  const auto& neth = packet.control<wire::Neth>();
  const PacketNumber number = number_of(neth.psn());
  if (!packets().holds(number) || queue_[message_of(number)].operation() != wire::Operation::kSend)
    return shared_.counters.drop(Drop::kStrayResponse);
  ++shared_.counters.rnr_naks_received;
  const SentPacket& record = packets()[number];
  wire::Tseth sent{};
  sent.stamp(record.sent_at.time_since_epoch().count());
  if (record.state != SentPacket::State::kInFlight || neth.timestamp.get() != sent.echo()) return;
  recovery_.on_nack(record, now);
  recovery_.declare_lost(number, LossCause::kUnrelated, now);
  retries_.on_progress(now);
  const bool is_oldest = number == packets().first() && message_of(number) == queue_.oldest();
  if (!rnr_wait_.on_nak(number, is_oldest, rnr_timer(neth.rnr_timer()), record.sent_at, now)) {
    fail({IBV_WC_RNR_RETRY_EXC_ERR,
          "the peer posted no receive for a SEND in the time that rnr_retry allows; post receives "
          "earlier, or set rnr_retry to 7"});
  }
}

// Pauses sending, for longer after each refused flight but the first. Without a pause, a responder
// that is short of resources would refuse the same packets in every round trip.
void StreamSender::back_off(Instant refused_sent_at, Instant now) {
  if (refused_sent_at < last_refusal_) return;
  last_refusal_ = now;
  if (refusals_++ > 0) paused_until_ = now + path::PlaneHealth::backed_off(10us, refusals_);
  review_hold();
}

[[gnu::noinline]] void StreamSender::review_hold() {
  if (recovery_.peer_awaits_receive()) {
    paused_until_ = kHeldBack;
  } else if (paused_until_ == kHeldBack) {
    paused_until_ = kNever;
  }
}

// Returns when to ask for the transport ACK. Once SACKs have covered every packet, only that ACK
// can be missing. A QP that is held back waits for that ACK too.
Instant StreamSender::ack_solicitation_due() const {
  if (recovery_.packets().empty() || !(waits_only_for_ack() || ack_wait_.hold_confirmed()))
    return kNever;
  return ack_wait_.solicitation_due(recovery_.longest_timeout());
}

// The first attempt is a probe, which is cheap and makes this implementation repeat its ACK. Later
// attempts send a duplicate packet, which every responder must acknowledge.
void StreamSender::solicit_ack(Instant now) {
  const bool first = ack_wait_.on_solicited(now);
  if (usable_planes().empty()) return;
  // The duplicate is the last packet before any request that has a bad lkey. After an RNR NAK, the
  // last packet may be no duplicate.
  PacketNumber packet = rnr_wait_.is_active() ? cumulative_end() : packets().end() - 1;
  if (unreadable_ != kNoMessage) packet = std::min(packet, queue_[unreadable_].first_packet - 1);
  if (first || !packets().holds(packet))
    return send_probe(usable_planes().after(packets()[packets().first()].plane), now);
  repeat(packet, evs().next(usable_planes()), now);
}

[[gnu::noinline, gnu::flatten]] Instant StreamSender::deadline() const {
  if (idle_) return kNever;
  return std::min({waits_only_for_response() ? peer_check_due() : retries_.deadline(),
                   recovery_.next_probe(), recovery_.path_control().evs().next_probe(),
                   ack_solicitation_due(), paused_until_, rnr_wait_.deadline(),
                   recovery_.path_control().pacer().deadline()});
}

Instant StreamSender::peer_check_due() const {
  return std::max(retries_.last_progress(), last_peer_check_) + kPeerCheckInterval;
}

// A response may wait long for its turn at the peer, so only an unanswered check uses up a retry.
void StreamSender::check_peer(Instant now) {
  if (now < peer_check_due()) return;
  const bool is_unanswered = last_peer_check_ > retries_.last_progress();
  if (is_unanswered && now >= retries_.deadline() && !use_retry(now)) return;
  last_peer_check_ = now;
  for (const path::Plane plane : linked_planes()) send_probe(plane, now);
}

void StreamSender::check_ack_timeout(Instant now) {
  // With nothing in flight, the QP is only waiting behind other QPs, which must not cause a
  // timeout. Nor does the peer owe an answer while the RNR timer runs.
  if (packets().empty() && !usable_planes().empty()) retries_.on_waiting_for_turn(now);
  if (rnr_wait_.deadline() != kNever && rnr_wait_.refused() == cumulative_end())
    retries_.on_progress(std::max(now, rnr_wait_.deadline()));
  if (now < retries_.deadline() || !use_retry(now)) return;
  recovery_.declare_oldest_lost(now);
  timed_out_ = packets().has_lost();
}

bool StreamSender::use_retry(Instant now) {
  ++shared_.counters.timeouts;
  if (retries_.on_timeout(now)) return true;
  const bool needs_extension = queue_[queue_.oldest()].operation() != wire::Operation::kWrite;
  fail({IBV_WC_RETRY_EXC_ERR,
        evs().planes().empty() ? "every path to the peer is denied; see `mrc ctl show`"
        : needs_extension      ? "the peer did not answer before the retries ran out; a peer that "
                                 "has only MRC 1.0 ignores SENDs, READs and atomics"
                               : "the peer did not answer before the retries ran out"});
  return false;
}

void StreamSender::on_timer(Instant now) {
  if (idle_) return;
  waits_only_for_response() ? check_peer(now) : check_ack_timeout(now);
  if (failure_) return;
  rnr_wait_.on_timer(now);
  if (now >= paused_until_) paused_until_ = kNever;
  recovery_.path_control().pacer().on_timer(now);
  if (now >= ack_solicitation_due()) solicit_ack(now);
  while (const auto probe = recovery_.path_control().take_due_probe(now))
    send_probe(*probe->ev, probe->id, now);
  if (now < recovery_.next_probe()) return;
  for (const path::Plane plane : recovery_.take_due_probes(linked_planes(), now))
    send_probe(plane, now);
}

void StreamSender::send_probe(path::Plane plane, Instant now) {
  // No probe goes out on a plane whose EVs are all denied. The probe then counts as unanswered, so
  // the plane is avoided like a dead plane.
  const uint16_t id = recovery_.on_probe_sent(plane, now);
  if (evs().planes().contains(plane)) send_probe(evs().next_on(plane), id, now);
}

void StreamSender::send_probe(const path::Ev& ev, uint16_t id, Instant now) {
  ++shared_.counters.probes_sent;
  // A probe uses the traffic class of data, so that it queues behind the packets that it asks
  // about.
  peer_.send_control<wire::Peth>(
      ev, peer_.data_class(false), [&](wire::FrameWriter& writer, wire::Peth& peth) {
        writer.start(wire::on_stream(wire::Opcode::kProbe, parameters_.stream), wire::Psn());
        peth.probe_id.set(id);
        peth.requester_qp.set(static_cast<uint16_t>(parameters_.qpn));
        peth.responder_qp.set(static_cast<uint16_t>(peer_.qpn()));
        peth.time.stamp(now.time_since_epoch().count());
      });
}

}  // namespace mrc::transport
