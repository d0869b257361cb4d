#include "transport/requester/requester.hpp"

#include <algorithm>

namespace mrc::transport {
namespace {

const char* why_invalid(wire::Operation operation) {
  switch (operation) {
    case wire::Operation::kWrite:
      return "the peer found a request invalid; check that both QPs have the same path MTU, and "
             "that max_wimm is at most the peer's max_wimm_dest";
    case wire::Operation::kSend:
      return "the peer found a SEND invalid; check that its receive is long enough, that both QPs "
             "have the same path MTU, and that ibv_create_qp made the peer's QP";
    default:
      return "the peer found a READ or an atomic invalid; check the peer's qp_access_flags and "
             "max_dest_rd_atomic, and that an atomic's address is a multiple of 8";
  }
}

}  // namespace

Requester::Requester(EngineShared& shared, Peer& peer, SendQueue& queue,
                     const StreamSender::Parameters& parameters)
    : shared_(shared), peer_(peer), queue_(queue), stream_(shared, peer, queue, parameters) {}

void Requester::apply(const Limits& limits) {
  stream_.limit_receive_wait(limits.receive_wait, limits.rnr_retry);
  read_depth_ = limits.read_depth;
  if (reads_) admit();
}

void Requester::prepare_for_reads() {
  if (reads_) return;
  const StreamSender::Parameters& requests = stream_.parameters();
  reads_ =
      std::make_unique<OpenReads>(shared_, peer_, queue_, requests.domain,
                                  StreamReceiver::Parameters{.qpn = requests.qpn,
                                                             .path_mtu = requests.path_mtu,
                                                             .first_psn = requests.first_psn,
                                                             .psn_window = kResponseWindow,
                                                             .ordering = Ordering::kRc,
                                                             .flow_control = true,
                                                             .stream = wire::StreamId::kResponses});
  admitted_ = queue_.end();
}

// A NIC carries out requests in order, so programs count on an atomic not seeing a later write,
// even without a fence. Here such a write could be placed first, unless it waits for the atomic's
// ACK.
bool Requester::must_wait(const Message& request) const {
  if (request.is_fenced() && !reads_->empty()) return true;
  return request.awaits_response() ? reads_->size() >= read_depth_
                                   : stream_.packets().first() < atomics_end_;
}

[[gnu::noinline]] void Requester::admit() {
  for (; admitted_ != queue_.end(); ++admitted_) {
    const Message& request = queue_[admitted_];
    if (must_wait(request)) return stream_.hold_from(request.first_packet);
    if (request.awaits_response()) reads_->open(admitted_);
    if (wire::is_atomic(request.operation())) atomics_end_ = request.end_packet;
  }
  stream_.hold_from(kNoPacket);
}

void Requester::complete_through(PacketNumber end, Instant now) {
  if (end > stream_.packets().first()) stream_.on_acknowledged(end, now);
  uint64_t limit = std::min(queue_.end(), stream_.first_unreadable());
  if (reads_) [[unlikely]] {
    admit();
    if (!reads_->empty()) limit = std::min(limit, reads_->oldest().request);
  }
  uint32_t immediates = 0;
  if (!queue_.complete_before(limit, stream_.packets().first(), immediates))
    return stream_.fail(kSendCqOverrun);
  stream_.on_completed(immediates);
}

[[gnu::noinline, gnu::flatten]] void Requester::on_ack(const wire::Packet& packet, Instant now) {
  stream_.review_planes_if_due(now);
  const auto& aeth = packet.control<wire::Aeth>();
  const PacketNumber number = stream_.number_of(packet.bth->psn());
  const Scoreboard& packets = stream_.packets();
  if (aeth.is_ack()) {
    if (packets.holds(number)) return complete_through(number + 1, now);
    // This ACK is a duplicate, or a later ACK overtook it.
    if (number < packets.first()) return;
  } else if (packets.holds(number) || (number + 1 == packets.first() && !packets.empty())) {
    return on_nak(aeth, number, now);
  }
  shared_.counters.drop(Drop::kStrayResponse);
}

void Requester::on_send(const wire::Packet& packet, Instant now) {
  const std::optional<wire::Psn> acknowledged = packet.reth->ack();
  if (!acknowledged) return;
  const PacketNumber number = stream_.number_of(*acknowledged);
  if (stream_.packets().holds(number)) complete_through(number + 1, now);
}

[[gnu::noinline]] void Requester::on_nak(const wire::Aeth& aeth, PacketNumber offender,
                                         Instant now) {
  // Packets arrive out of order, so a NAK acknowledges the earlier requests only if its MSN
  // (message sequence number) counts them all.
  if (stream_.packets().holds(offender)) {
    const uint64_t request = stream_.message_of(offender);
    if (request > queue_.oldest() && aeth.msn.get() == (request & 0xFFFFFF))
      complete_through(queue_[request].first_packet, now);
  }
  const wire::Operation operation = queue_[queue_.oldest()].operation();
  const bool is_write = operation == wire::Operation::kWrite;
  switch (aeth.syndrome) {
    case wire::Syndrome::kInvalidRequest:
      return stream_.fail({IBV_WC_REM_INV_REQ_ERR, why_invalid(operation)});
    case wire::Syndrome::kAccessError:
      return stream_.fail(
          {IBV_WC_REM_ACCESS_ERR,
           is_write ? "the peer refused a write; check the rkey, the bounds and the access rights"
                    : "the peer refused a READ or an atomic; check the rkey, the bounds and the "
                      "access rights"});
    case wire::Syndrome::kOperationalError:
      return stream_.fail({IBV_WC_REM_OP_ERR,
                           is_write ? "the peer had no receive posted for an immediate"
                                    : "the peer could not carry out a request; check the lkey and "
                                      "the access rights of its receive"});
    default:
      return stream_.fail(
          {IBV_WC_BAD_RESP_ERR, "the peer sent a NAK with a syndrome that MRC does not have"});
  }
}

[[gnu::noinline, gnu::flatten]] void Requester::on_response_stream(const wire::Packet& packet,
                                                                   path::Plane plane, Instant now) {
  if (!reads_) return shared_.counters.drop(Drop::kStrayResponse);
  if (packet.trim != wire::Trim::kNone) return reads_->stream().on_trimmed(packet, plane);
  if (packet.bth->opcode == wire::Opcode::kResponseProbe)
    return reads_->stream().on_probe(packet, plane, now);
  if (!reads_->on_response(packet, stream_.packets().end(), plane, now)) return;
  stream_.on_progress(now);
  if (reads_->oldest().failure != nullptr || reads_->oldest_is_whole()) close_reads(now);
}

// A response shows that the responder has done its request and all earlier ones, even if their
// transport ACK was lost.
[[gnu::noinline]] void Requester::close_reads(Instant now) {
  PacketNumber end = 0;
  while (!reads_->empty()) {
    const OpenReads::Read read = reads_->oldest();
    if (read.failure != nullptr) {
      complete_through(queue_[read.request].first_packet, now);
      return stream_.fail(*read.failure);
    }
    if (!reads_->oldest_is_whole()) break;
    end = queue_[read.request].end_packet;
    reads_->close_oldest();
  }
  complete_through(end, now);
}

}  // namespace mrc::transport
