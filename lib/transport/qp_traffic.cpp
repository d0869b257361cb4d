// The part of QueuePair that takes packets, sends them and runs the timers.
#include <algorithm>

#include "transport/queue_pair.hpp"

namespace mrc::transport {
namespace {

bool is_for_requester(wire::Opcode opcode) {
  return opcode == wire::Opcode::kAck || opcode == wire::Opcode::kSack ||
         opcode == wire::Opcode::kNack;
}

}  // namespace

bool QueuePair::p_key_matches(const wire::Packet& packet) const {
  return wire::traits_of(packet.bth->opcode).lacks_p_key ||
         wire::p_keys_match(shared_.settings.p_key, packet.bth->p_key.get());
}

std::optional<Drop> QueuePair::reason_to_drop(const wire::Packet& packet) const {
  if (!packet.is_from(peer_->address())) return Drop::kWrongSource;
  if (!p_key_matches(packet)) return Drop::kBadPKey;
  if (is_for_requester(packet.bth->opcode) && !requester_) return Drop::kWrongState;
  return std::nullopt;
}

void QueuePair::receive(const wire::Packet& packet, path::Plane plane, Instant now) {
  if (!responder_) return receive_without_responder(packet, plane);
  if (const auto drop = reason_to_drop(packet)) return shared_.counters.drop(*drop);
  if (state() == IBV_QPS_ERR) {
    shared_.counters.drop(Drop::kWrongState);
    return responder_->repeat_failure(plane);
  }
  peer_->heard_from(plane, packet.ethernet->source);
  if (packet.trim != wire::Trim::kNone) return dispatch_trimmed(packet, plane, now);
  dispatch(packet, plane, now);
  check_for_failure();
}

[[gnu::noinline]] void QueuePair::receive_without_responder(const wire::Packet& packet,
                                                            path::Plane plane) {
  Counters& counters = shared_.counters;
  if (!datagram_receiver_ || wire::operation_of(packet.bth->opcode) != wire::Operation::kDatagram)
    return counters.drop(Drop::kWrongState);
  if (packet.trim != wire::Trim::kNone) return counters.drop(Drop::kTrimmed);
  if (!p_key_matches(packet)) return counters.drop(Drop::kBadPKey);
  if (const auto failure = datagram_receiver_->on_datagram(packet, plane, attributes_.verbs.qkey))
    fail(Failure{failure->event, failure->cause});
}

Responder* QueuePair::begin_run(const wire::Packet& packet, Responder::Run& run) const {
  const bool can_follow = responder_ && !reason_to_drop(packet) && state() != IBV_QPS_ERR &&
                          responder_->begin_run(packet, run);
  return can_follow ? responder_.get() : nullptr;
}

StreamReceiver* QueuePair::begin_run(const wire::Packet& packet, StreamReceiver::Run& run) const {
  if (!responder_ || reason_to_drop(packet) || state() == IBV_QPS_ERR) return nullptr;
  if (packet.bth->opcode != wire::Opcode::kResponse) return responder_->begin_run(packet, run);
  return requester_ ? requester_->begin_run(packet, run) : nullptr;
}

void QueuePair::end_run(const Responder::Run& run, const wire::Packet& last, path::Plane plane) {
  peer_->heard_from(plane, last.ethernet->source);
  responder_->end_run(run, last, plane);
}

void QueuePair::dispatch(const wire::Packet& packet, path::Plane plane, Instant now) {
  const wire::Opcode opcode = packet.bth->opcode;
  switch (opcode) {
    case wire::Opcode::kAck: return requester_->on_ack(packet, now);
    case wire::Opcode::kSack: return requester_->stream().on_sack(packet, now);
    case wire::Opcode::kNack: return requester_->stream().on_nack(packet, now);
    case wire::Opcode::kProbe: return responder_->on_probe(packet, plane, now);
    default:
      if (opcode >= wire::Opcode::kSendFirst) return dispatch_extension(packet, plane, now);
      return responder_->on_request(packet, plane, now);
  }
}

[[gnu::noinline]] void QueuePair::dispatch_extension(const wire::Packet& packet, path::Plane plane,
                                                     Instant now) {
  const wire::Operation operation = wire::operation_of(packet.bth->opcode);
  if (operation == wire::Operation::kSend && requester_) requester_->on_send(packet, now);
  if (packet.bth->opcode < wire::Opcode::kResponse || wire::is_atomic(operation))
    return responder_->on_request(packet, plane, now);
  switch (packet.bth->opcode) {
    case wire::Opcode::kResponse:
    case wire::Opcode::kResponseProbe:
      if (requester_) return requester_->on_response_stream(packet, plane, now);
      break;
    case wire::Opcode::kRnrNak:
      if (requester_) return requester_->stream().on_rnr_nak(packet, now);
      break;
    case wire::Opcode::kResponseSack:
    case wire::Opcode::kResponseNack:
      if (reads() != nullptr) return responder_->on_response_report(packet, now);
      break;
    default: break;
  }
  shared_.counters.drop(Drop::kWrongState);
}

[[gnu::noinline]] void QueuePair::dispatch_trimmed(const wire::Packet& packet, path::Plane plane,
                                                   Instant now) {
  shared_.counters.drop(Drop::kTrimmed);
  if (packet.bth->opcode == wire::Opcode::kResponse) {
    if (requester_) requester_->on_response_stream(packet, plane, now);
  } else if (wire::has_reth(packet.bth->opcode)) {
    responder_->on_trimmed(packet, plane);
  }
}

size_t QueuePair::transmit(size_t budget, bool has_next_turn, Instant now) {
  size_t sent = 0;
  if (reads() != nullptr) [[unlikely]] {
    sent = transmit_both(budget, has_next_turn, now);
  } else if (requester_) {
    sent = requester_->stream().transmit(budget, has_next_turn, now);
  } else if (datagram_sender_) {
    sent = datagram_sender_->transmit(budget, now);
    if (const auto failure = datagram_sender_->failure()) fail(*failure);
  }
  check_for_failure();
  return sent;
}

// The two streams take turns to go first. A stream is sure of its next turn only while the other
// has nothing to send.
[[gnu::noinline]] size_t QueuePair::transmit_both(size_t budget, bool has_next_turn, Instant now) {
  if (!requester_ || !requester_->stream().wants_to_send())
    return responder_->transmit(budget, has_next_turn, now);
  StreamSender& requests = requester_->stream();
  if (!reads()->wants_to_send()) return requests.transmit(budget, has_next_turn, now);
  responses_led_ = !responses_led_;
  const size_t sent = responses_led_ ? responder_->transmit(budget, false, now)
                                     : requests.transmit(budget, false, now);
  return sent + (responses_led_ ? requests.transmit(budget - sent, false, now)
                                : responder_->transmit(budget - sent, false, now));
}

Instant QueuePair::deadline() const {
  const Instant requests = requester_ ? requester_->stream().deadline() : kNever;
  return reads() != nullptr ? std::min(requests, reads()->deadline()) : requests;
}

void QueuePair::on_timer(Instant now) {
  if (requester_ && now >= requester_->stream().deadline()) requester_->stream().on_timer(now);
  if (reads() != nullptr && now >= reads()->deadline()) responder_->on_timer(now);
  check_for_failure();
}

}  // namespace mrc::transport
