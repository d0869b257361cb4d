// The part of Responder that takes the requests which MRC 1.0 lacks: SENDs, READs and atomics.
#include <cstring>
#include <new>

#include "transport/responder/responder.hpp"

namespace mrc::transport {
namespace {

// A responder in RTR has no timeout of its own, so the responses have the defaults of verbs.
constexpr uint8_t kResponseTimeout = 14;
constexpr uint8_t kResponseRetries = 7;

}  // namespace

[[gnu::noinline, gnu::flatten]] bool Responder::take_extension(const wire::Packet& packet,
                                                               path::Plane plane) {
  const wire::Opcode opcode = packet.bth->opcode;
  if (!wire::has_reth(opcode) || stream_.parameters().ordering == Ordering::kMrc)
    return reject(packet, plane, refusal::kBadOpcode);
  if (reads_) reads_->on_peer_heard(stream_.acknowledger().time());
  return wire::operation_of(opcode) == wire::Operation::kSend ? take_send(packet, plane)
                                                              : take_read(packet, plane);
}

bool Responder::take_send(const wire::Packet& packet, path::Plane plane) {
  const wire::OpcodeTraits& traits = wire::traits_of(packet.bth->opcode);
  const uint64_t offset = packet.reth->address.get();
  const uint32_t length = packet.reth->message_length.get();
  const size_t size = packet.payload.size();
  if (stream_.payload_size_at(offset, length) != static_cast<int64_t>(size) ||
      traits.starts_message != (offset == 0) || traits.ends_message != (offset + size == length))
    return reject(packet, plane, refusal::kBadLength);
  // Each message before this one has at least one packet.
  const wire::Psn psn = packet.bth->psn();
  const int32_t packets_before = psn - stream_.window().expected();
  const auto ahead = static_cast<uint16_t>(packet.meth->receive_msn.get() - next_receive_msn_);
  if (packet.reth->has_unknown_send_flags() || ahead > packets_before)
    return reject(packet, plane, refusal::kBadSend);

  switch (receives_.claim(ahead)) {
    case ReceiveQueue::Claim::kGranted: break;
    case ReceiveQueue::Claim::kNotPosted: return send_rnr_nak(packet, plane);
    case ReceiveQueue::Claim::kTooFarAhead: return turn_away(packet, plane);
  }
  const SgeList list = receives_.list(ahead);
  if (length > length_of(list)) return reject(packet, plane, refusal::kReceiveTooShort);
  StreamReceiver::Scatter scatter;
  if (!stream_.find_targets(receives_.domain(), list, offset, size, scatter))
    return reject(packet, plane, refusal::kBadReceive);
  if (packets_before > 0) return defer(packet, plane, scatter.targets());
  stream_.write(psn, scatter, packet.payload.data());
  return !traits.ends_message || deliver(message_of(packet));
}

// The packet may have been a duplicate, which has had none of take_send()'s checks.
StreamReceiver* Responder::begin_run(const wire::Packet& packet, StreamReceiver::Run& run) {
  const wire::Opcode opcode = packet.bth->opcode;
  if ((opcode != wire::Opcode::kSendFirst && opcode != wire::Opcode::kSendMiddle) ||
      packet.bth->psn() != stream_.window().cumulative() || refusal_ != nullptr ||
      stream_.parameters().ordering == Ordering::kMrc || packet.reth->has_unknown_send_flags() ||
      packet.meth->receive_msn.get() != next_receive_msn_ ||
      receives_.claim(0) != ReceiveQueue::Claim::kGranted)
    return nullptr;
  run = {.opcode = wire::Opcode::kSendMiddle,
         .offset = packet.reth->address.get() + packet.payload.size(),
         .message_length = packet.reth->message_length.get()};
  return stream_.begin_run(packet, receives_.domain(), receives_.list(0), run) ? &stream_ : nullptr;
}

[[gnu::noinline]] bool Responder::send_rnr_nak(const wire::Packet& packet, path::Plane plane) {
  lacks_receives_ = true;
  shared_.counters.drop(Drop::kNoReceive);
  stream_.acknowledger().send_rnr_nak(packet, plane, permissions_.rnr_timer);
  show_that_expected_waits(plane);
  return false;
}

bool Responder::finish_send(const DeferredWork& work) {
  if (work.number != next_receive_msn_) return refuse(work.psn, refusal::kBadSend);
  StreamReceiver::Scatter scatter;
  if (!stream_.find_targets(receives_.domain(), receives_.list(0), work.address, work.held_size,
                            scatter))
    return refuse(work.psn, refusal::kBadReceive);
  stream_.write(work.psn, scatter, work.held.data());
  return !work.takes_receive || deliver(work.message);
}

// The request is checked on arrival too, so that a refused one takes no memory.
[[gnu::noinline]] bool Responder::take_read(const wire::Packet& packet, path::Plane plane) {
  const ReadRequest request{
      wire::operation_of(packet.bth->opcode),
      packet.meth->receive_msn.get(),
      {packet.reth->address.get(), packet.reth->message_length.get(), packet.reth->key.get()}};
  if (packet.payload.size() !=
      (wire::is_atomic(request.operation) ? sizeof(wire::AtomicOperands) : 0))
    return reject(packet, plane, refusal::kBadLength);
  if (const Refusal* refusal =
          ReadResponder::check(request, permissions_, shared_.memory, parameters_.domain))
    return reject(packet, plane, *refusal);
  if (!prepare_response(request)) return turn_away(packet, plane);

  const auto [accepted, work] = stream_.place_and_defer(
      {packet.bth->psn(), {}, request.target.addr, 0, true}, {}, true, reason_to_defer());
  if (!accepted) return turn_away(packet, plane);
  work->operation = request.operation;
  work->number = request.number;
  work->key = request.target.lkey;
  work->message.length = request.target.length;
  if (!packet.payload.empty())
    std::memcpy(work->held.data(), packet.payload.data(), packet.payload.size());
  return true;
}

// Most QPs are never read, so this is the one place where a packet may cause an allocation.
bool Responder::prepare_response(const ReadRequest& request) {
  try {
    if (!reads_) {
      const StreamReceiver::Parameters& requests = stream_.parameters();
      reads_ = std::make_unique<ReadResponder>(
          shared_, peer_,
          StreamSender::Parameters{
              .qpn = requests.qpn,
              .domain = parameters_.domain,
              .path_mtu = requests.path_mtu,
              .first_psn = requests.first_psn,
              .psn_window = kResponseWindow,
              .retry = RetryPolicy::from_verbs(kResponseTimeout, kResponseRetries),
              .stream = wire::StreamId::kResponses},
          permissions_);
      apply(peer_.profile());
    }
    reads_->prepare_for(request);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void Responder::apply(const path::EvProfile& profile) {
  if (!reads_) return;
  reads_->stream().apply(profile);
  const auto& profiles = shared_.policy().cc_profiles;
  if (const auto found = profiles.find(parameters_.cc_profile); found != profiles.end())
    reads_->stream().apply(found->second);
}

bool Responder::finish_read(const DeferredWork& work) {
  if (!reads_->has_free_slot()) {
    waiting_for_ = Wait::kResponseSlot;
    return false;
  }
  const ReadRequest request{
      work.operation, work.number, {work.address, work.message.length, work.key}};
  if (const Refusal* refusal =
          ReadResponder::check(request, permissions_, shared_.memory, parameters_.domain))
    return refuse(work.psn, *refusal);
  reads_->answer(request, *reinterpret_cast<const wire::AtomicOperands*>(work.held.data()),
                 stream_.acknowledger().time());
  return true;
}

[[gnu::noinline]] void Responder::on_response_report(const wire::Packet& packet, Instant now) {
  reads_->on_peer_heard(now);
  if (wire::is_nack(packet.bth->opcode)) {
    reads_->stream().on_nack(packet, now);
  } else {
    reads_->on_sack(packet, now);
  }
  review_responses(now);
}

[[gnu::noinline]] void Responder::on_timer(Instant now) {
  reads_->stream().on_timer(now);
  review_responses(now);
}

void Responder::review_responses(Instant now) {
  if (reads_->has_failed()) return fail(refusal::kResponsesLost);
  if ((waiting_for_ == Wait::kResponseSlot && reads_->has_free_slot()) ||
      (refusal_ != nullptr && reads_->is_settled()))
    resume(now);
}

}  // namespace mrc::transport
