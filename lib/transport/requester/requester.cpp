#include "transport/requester/requester.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

namespace mrc::transport {

Requester::Requester(EngineShared& shared, Peer& peer, SendQueue& queue,
                     const Parameters& parameters)
    : shared_(shared),
      peer_(peer),
      queue_(queue),
      parameters_(parameters),
      psn_window_(parameters.psn_window),
      packetizer_(shared, peer, queue, parameters.domain, parameters.path_mtu,
                  parameters.first_psn),
      retries_(parameters.retry),
      recovery_(shared, peer, parameters.path_mtu) {}

[[gnu::noinline]] void Requester::prepare(PacketNumber packets) {
  recovery_.reserve(std::min<uint64_t>(packets, parameters_.psn_window));
  if (!evs().in_use()) evs().apply(peer_.paths(peer_.profile()));
  prepared_for_ = packets < parameters_.psn_window ? packets : INT64_MAX;
}

void Requester::describe(QpStatus& status) const {
  const PathControl& path_control = recovery_.path_control();
  status.packets_resent = packetizer_.packets_resent();
  status.packets_sent = static_cast<uint64_t>(recovery_.packets().end()) + status.packets_resent;
  status.bytes_sent = packetizer_.bytes_sent();
  status.trims = path_control.trims();
  status.ecn_echoes = path_control.ecn_echoes();
  status.window = path_control.window().window();
  status.packets_outstanding = static_cast<uint32_t>(packets_outstanding());
  status.avoided_planes = recovery_.avoided_planes() | peer_.reported_down();
  for (const path::Plane plane : path::PlaneSet::first(shared_.settings.planes()))
    status.symptoms[plane] = symptom_of(plane);
  for (const path::Plane plane : path_control.evs().planes() - status.avoided_planes) {
    if (recovery_.health().delivered_through(plane) == kLongAgo) continue;
    status.rtt = std::max(status.rtt, recovery_.health().rtt(plane).smoothed());
  }
}

void Requester::on_posted(Instant now) {
  if (!idle_) return;
  idle_ = false;
  on_progress(now);
}

PacketNumber Requester::number_of(wire::Psn psn) const {
  const PacketNumber near = recovery_.packets().first();
  return near + (psn - packetizer_.psn_of(near));
}

uint64_t Requester::request_of(PacketNumber packet) const {
  const uint32_t distance =
      recovery_.packets()[packet].request - static_cast<uint32_t>(queue_.oldest());
  return queue_.oldest() + distance;
}

path::PlaneSet Requester::linked_planes() const {
  return (peer_.linked_planes() & ev_set().planes()).preferably_without(peer_.reported_down());
}

// An avoided plane is used only if no other has a link. If the other planes are at their limits, or
// have no room in the outbox, the requester waits. A timeout's resend heeds no limit.
path::PlaneSet Requester::usable_planes() const {
  const PlaneControl& planes = recovery_.path_control().planes();
  const path::PlaneSet open = open_planes();
  if ((recovery_.avoided_planes() | peer_.reported_down() | planes.full()).empty()) return open;
  const path::PlaneSet in_use = linked_planes().preferably_without(recovery_.avoided_planes());
  return open & (timed_out_ ? in_use.preferably_without(planes.full()) : in_use - planes.full());
}

[[gnu::noinline]] void Requester::review_planes(Instant now) {
  const bool has_packets = recovery_.packets().has_lost() || may_send_new();
  const Holdup holdup = !has_packets                    ? Holdup::kOldestPacket
                        : recovery_.window().has_room() ? Holdup::kNone
                                                        : Holdup::kCongestionWindow;
  recovery_.review_planes(linked_planes(), holdup, now);
  for (const path::Plane plane : recovery_.path_control().planes().diagnosis().take_news())
    shared_.report_plane(peer_.address(), plane, symptom_of(plane));
}

path::PlaneSymptom Requester::symptom_of(path::Plane plane) const {
  path::PlaneSymptom symptom = recovery_.path_control().planes().diagnosis().symptom(plane);
  if (symptom.kind != path::PlaneSymptom::Kind::kMtu) return symptom;
  const Settings& settings = shared_.settings;
  const auto& outer_headers = ev_set().profile().outer_headers();
  symptom.needed_mtu = static_cast<uint16_t>(wire::FrameTemplate::packet_size(
      outer_headers ? outer_headers->encapsulation : settings.routing.encapsulation(),
      settings.address.is_v4(), parameters_.path_mtu));
  return symptom;
}

bool Requester::may_send_new() const {
  if (sending_ == queue_.end() || unreadable_ != kNoRequest) return false;
  if (packets_outstanding() >= psn_window_) return false;
  const SendRequest& request = queue_[sending_];
  const bool takes_slot =
      request.has_immediate() && recovery_.packets().end() == request.first_packet;
  return !takes_slot || immediates_in_flight_ < parameters_.max_immediates;
}

[[gnu::noinline, gnu::flatten]] size_t Requester::transmit(size_t budget, bool has_next_turn,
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

size_t Requester::send_new(path::PlaneSet planes, size_t budget, bool has_next_turn, Instant now) {
  const Scoreboard& packets = recovery_.packets();
  const PacketNumber first = packets.end();
  const PacketNumber limit = std::min(queue_.end_packet(), packets.first() + psn_window_);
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
bool Requester::send_next(path::PlaneSet planes, bool is_final, Instant now) {
  const auto source = packetizer_.source_of(sending_);
  if (!source) [[unlikely]] {
    on_bad_lkey(sending_);
    return false;
  }
  const PathControl& path_control = recovery_.path_control();
  const SendRequest& request = queue_[sending_];
  const PacketNumber packet = recovery_.packets().end();
  const Packetizer::Piece piece = packetizer_.piece_of(request, packet);
  const uint32_t immediates =
      immediates_in_flight_ + (request.has_immediate() && piece.offset == 0 ? 1 : 0);
  const path::Ev& ev = evs().next(planes);
  const bool goes_idle = is_final || !path_control.window().has_room(piece.nominal_size) ||
                         path_control.planes().has_room_for_one_only(ev.plane) ||
                         (piece.is_last && immediates == parameters_.max_immediates &&
                          queue_[sending_ + 1].has_immediate());
  if (!packetizer_.send({sending_, packet, false, goes_idle}, piece, *source, ev, now)) [[unlikely]]
    return false;
  recovery_.on_sent(sending_, piece.nominal_size, static_cast<uint16_t>(piece.size), ev, now);
  immediates_in_flight_ = immediates;
  sending_ += piece.is_last ? 1 : 0;
  return !goes_idle;
}

// The planes take turns, so the one with the least room bounds them all.
size_t Requester::longest_run(path::PlaneSet planes, uint32_t nominal_size) const {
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
[[gnu::noinline, gnu::flatten]] void Requester::send_run(path::PlaneSet planes, PacketNumber stop,
                                                         Instant now) {
  SendRun run;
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

void Requester::choose_evs(path::PlaneSet planes, SendRun& run) {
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

[[gnu::noinline]] bool Requester::resend(PacketNumber packet, Instant now) {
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
  if (request_of(packet) >= unreadable_) recovery_.abandon(packet);
  return false;
}

[[gnu::noinline, gnu::flatten]] bool Requester::repeat(PacketNumber packet, const path::Ev& ev,
                                                       Instant now) {
  const uint64_t request = request_of(packet);
  const auto source = packetizer_.source_of(request);
  if (!source) {
    on_bad_lkey(request);
    return false;
  }
  const Packetizer::Piece piece = packetizer_.piece_of(queue_[request], packet);
  return packetizer_.send({request, packet, true, true}, piece, *source, ev, now);
}

// The QP fails only after the requests before `request` have completed, so that completions stay in
// order.
[[gnu::noinline]] void Requester::on_bad_lkey(uint64_t request) {
  unreadable_ = std::min(unreadable_, request);
  if (unreadable_ <= queue_.oldest()) {
    fail(IBV_WC_LOC_PROT_ERR, "a gather element is outside the region that its lkey names");
  }
}

void Requester::fail(ibv_wc_status status, const char* cause) {
  if (!failure_) failure_ = {status, cause};
}

void Requester::on_progress(Instant now) {
  retries_.on_progress(now);
  ack_wait_.on_progress(now);
}

void Requester::complete_through(PacketNumber end, Instant now) {
  recovery_.on_transport_ack(end, now);
  ack_wait_.on_ack();
  refusals_ = 0;
  timed_out_ = false;
  paused_until_ = kNever;
  on_progress(now);
  uint32_t immediates = 0;
  if (!queue_.complete_before(std::min(queue_.end(), unreadable_), end, immediates)) {
    return fail(IBV_WC_WR_FLUSH_ERR,
                "the QP's send CQ overran; poll the CQ more often or make it larger");
  }
  immediates_in_flight_ -= immediates;
  if (unreadable_ != kNoRequest) on_bad_lkey(unreadable_);
  idle_ = queue_.empty();
}

[[gnu::noinline, gnu::flatten]] void Requester::on_ack(const wire::Packet& packet, Instant now) {
  review_planes_if_due(now);
  const auto& aeth = packet.control<wire::Aeth>();
  const PacketNumber number = number_of(packet.bth->psn());
  const Scoreboard& packets = recovery_.packets();
  if (aeth.is_ack()) {
    if (packets.holds(number)) return complete_through(number + 1, now);
    // This ACK is a duplicate, or a later ACK overtook it.
    if (number < packets.first()) return;
  } else if (packets.holds(number) || (number + 1 == packets.first() && !packets.empty())) {
    return on_nak(aeth, number, now);
  }
  shared_.counters.drop(Drop::kStrayResponse);
}

[[gnu::noinline]] void Requester::on_nak(const wire::Aeth& aeth, PacketNumber offender,
                                         Instant now) {
  // Packets arrive out of order, so a NAK acknowledges the earlier requests only if its MSN
  // (message sequence number) counts them all.
  if (recovery_.packets().holds(offender)) {
    const uint64_t request = request_of(offender);
    if (request > queue_.oldest() && aeth.msn.get() == (request & 0xFFFFFF)) {
      complete_through(queue_[request].first_packet, now);
    }
  }
  switch (aeth.syndrome) {
    case wire::Syndrome::kInvalidRequest:
      return fail(IBV_WC_REM_INV_REQ_ERR,
                  "the peer found a request invalid; check that both QPs have the same path MTU, "
                  "and that max_wimm is at most the peer's max_wimm_dest");
    case wire::Syndrome::kAccessError:
      return fail(IBV_WC_REM_ACCESS_ERR,
                  "the peer refused a write; check the rkey, the bounds and the access rights");
    case wire::Syndrome::kOperationalError:
      return fail(IBV_WC_REM_OP_ERR, "the peer had no receive posted for an immediate");
    default:
      return fail(IBV_WC_BAD_RESP_ERR,
                  "the peer sent a NAK with a syndrome that MRC does not have");
  }
}

[[gnu::noinline, gnu::flatten]] void Requester::on_sack(const wire::Packet& packet, Instant now) {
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
  if (recovery_.on_report(report, now)) on_progress(now);
  if (refusals_ > 0) review_hold();
  if (report.cumulative_end == recovery_.packets().first() && immediate_is_held()) [[unlikely]]
    on_immediate_held(report.probe_id.has_value(), now);
}

bool Requester::immediate_is_held() const {
  const Scoreboard& packets = recovery_.packets();
  if (packets.empty() || recovery_.cumulative_end() != packets.first() ||
      packets[packets.first()].state != SentPacket::State::kDelivered) {
    return false;
  }
  const uint64_t index = request_of(packets.first());
  return index < unreadable_ && queue_[index].has_immediate() &&
         queue_[index].end_packet == packets.first() + 1;
}

[[gnu::noinline]] void Requester::on_immediate_held(bool by_probe_answer, Instant now) {
  ack_wait_.on_held(now);
  if (by_probe_answer && ack_wait_.solicited_after_limit()) {
    return fail(IBV_WC_RNR_RETRY_EXC_ERR,
                "the peer posted no receive for an immediate in the time that rnr_retry allows; "
                "post receives earlier, or set rnr_retry to 7");
  }
  // The peer owes no answer until it is asked again, so the ACK timeout counts from then.
  if (waits_only_for_ack()) retries_.on_progress(ack_solicitation_due());
}

[[gnu::noinline]] void Requester::on_nack(const wire::Packet& packet, Instant now) {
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
      return fail(IBV_WC_REM_OP_ERR,
                  "the peer reported that its QP failed; check whether the peer's CQ overran");
    default: return fail(IBV_WC_BAD_RESP_ERR, "the peer sent a NACK with a reserved reason");
  }
  const SentPacket& record = recovery_.packets()[number];
  const bool about_older_copy = record.resent && !packet.bth->retransmitted();
  if (record.state != SentPacket::State::kInFlight || about_older_copy) return;
  recovery_.on_nack(record, now);
  if (!recovery_.peer_awaits_receive() && !retries_.on_nack(record.sent_at, now)) {
    return fail(IBV_WC_RETRY_EXC_ERR, "the peer kept refusing packets until the retries ran out");
  }
  if (neth.reason > wire::NackReason::kTrimmedLastHop) back_off(record.sent_at, now);
  recovery_.declare_lost(number,
                         neth.reason == wire::NackReason::kTrimmed ? LossCause::kTrimmed
                         : neth.reason == wire::NackReason::kTrimmedLastHop
                             ? LossCause::kTrimmedLastHop
                             : LossCause::kUnrelated,
                         now);
}

// Pauses sending, for longer after each refused flight but the first. Without a pause, a responder
// that is short of resources would refuse the same packets in every round trip.
void Requester::back_off(Instant refused_sent_at, Instant now) {
  if (refused_sent_at < last_refusal_) return;
  last_refusal_ = now;
  if (refusals_++ > 0) paused_until_ = now + path::PlaneHealth::backed_off(10us, refusals_);
  review_hold();
}

[[gnu::noinline]] void Requester::review_hold() {
  if (recovery_.peer_awaits_receive()) {
    paused_until_ = kHeldBack;
  } else if (paused_until_ == kHeldBack) {
    paused_until_ = kNever;
  }
}

// Returns when to ask for the transport ACK. Once SACKs have covered every packet, only that ACK
// can be missing. A QP that is held back waits for that ACK too.
Instant Requester::ack_solicitation_due() const {
  if (recovery_.packets().empty() || !(waits_only_for_ack() || ack_wait_.hold_confirmed()))
    return kNever;
  return ack_wait_.solicitation_due(recovery_.longest_timeout());
}

// The first attempt is a probe, which is cheap and makes this implementation repeat its ACK. Later
// attempts send a duplicate packet, which every responder must acknowledge.
void Requester::solicit_ack(Instant now) {
  const bool first = ack_wait_.on_solicited(now);
  if (usable_planes().empty()) return;
  if (first)
    return send_probe(usable_planes().after(recovery_.packets()[recovery_.packets().first()].plane),
                      now);
  // The duplicate is the last packet before any request that has a bad lkey.
  PacketNumber packet = recovery_.packets().end() - 1;
  if (unreadable_ != kNoRequest) packet = std::min(packet, queue_[unreadable_].first_packet - 1);
  repeat(packet, evs().next(usable_planes()), now);
}

[[gnu::noinline, gnu::flatten]] Instant Requester::deadline() const {
  if (idle_) return kNever;
  return std::min({retries_.deadline(), recovery_.next_probe(),
                   recovery_.path_control().evs().next_probe(), ack_solicitation_due(),
                   paused_until_, recovery_.path_control().pacer().deadline()});
}

void Requester::on_timer(Instant now) {
  if (idle_) return;
  // With nothing in flight, the QP is only waiting behind other QPs, which must not cause a
  // timeout.
  if (recovery_.packets().empty() && !usable_planes().empty()) retries_.on_waiting_for_turn(now);
  if (now >= retries_.deadline()) {
    ++shared_.counters.timeouts;
    if (!retries_.on_timeout(now)) {
      return fail(IBV_WC_RETRY_EXC_ERR, evs().planes().empty()
                                            ? "every path to the peer is denied; see `mrc ctl show`"
                                            : "the peer did not answer before the retries ran out");
    }
    recovery_.declare_oldest_lost(now);
    timed_out_ = recovery_.packets().has_lost();
  }
  if (now >= paused_until_) paused_until_ = kNever;
  recovery_.path_control().pacer().on_timer(now);
  if (now >= ack_solicitation_due()) solicit_ack(now);
  while (const auto probe = recovery_.path_control().take_due_probe(now))
    send_probe(*probe->ev, probe->id, now);
  if (now < recovery_.next_probe()) return;
  for (const path::Plane plane : recovery_.take_due_probes(linked_planes(), now))
    send_probe(plane, now);
}

void Requester::send_probe(path::Plane plane, Instant now) {
  // No probe goes out on a plane whose EVs are all denied. The probe then counts as unanswered, so
  // the plane is avoided like a dead plane.
  const uint16_t id = recovery_.on_probe_sent(plane, now);
  if (evs().planes().contains(plane)) send_probe(evs().next_on(plane), id, now);
}

void Requester::send_probe(const path::Ev& ev, uint16_t id, Instant now) {
  ++shared_.counters.probes_sent;
  // A probe uses the traffic class of data, so that it queues behind the packets that it asks
  // about.
  peer_.send_control<wire::Peth>(ev, peer_.data_class(false),
                                 [&](wire::FrameWriter& writer, wire::Peth& peth) {
                                   writer.start(wire::Opcode::kProbe, wire::Psn());
                                   peth.probe_id.set(id);
                                   peth.requester_qp.set(static_cast<uint16_t>(parameters_.qpn));
                                   peth.responder_qp.set(static_cast<uint16_t>(peer_.qpn()));
                                   peth.time.stamp(now.time_since_epoch().count());
                                 });
}

}  // namespace mrc::transport
