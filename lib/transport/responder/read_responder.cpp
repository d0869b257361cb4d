#include "transport/responder/read_responder.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace mrc::transport {
namespace {

// Returns the value that the word had. The processor's own atomics keep out the program's threads
// and other engines.
uint64_t execute_atomic(wire::Operation operation, uint64_t& word,
                        const wire::AtomicOperands& operands) {
  const std::atomic_ref target(word);
  if (operation == wire::Operation::kFetchAdd) return target.fetch_add(operands.swap_or_add.get());
  uint64_t found = operands.compare.get();
  target.compare_exchange_strong(found, operands.swap_or_add.get());
  return found;
}

}  // namespace

void ResponseQueue::add(uint16_t number, uint32_t length, const ibv_sge& source, const void* copy,
                        uint32_t path_mtu) {
  Message& message = append(length, packets_for(length, path_mtu));
  message.only_element = source;
  message.number = number;
  message.element_count = copy != nullptr ? 0 : 1;
  message.flags =
      Message::flags_for(wire::Operation::kResponse) | (copy != nullptr ? IBV_SEND_INLINE : 0);
  if (copy != nullptr) std::memcpy(newest_inline_data(), copy, length);
}

void ResponseQueue::remove_before(PacketNumber end_packet) {
  while (!empty() && (*this)[oldest()].end_packet <= end_packet) forget_before(oldest() + 1);
}

ReadResponder::ReadResponder(EngineShared& shared, Peer& peer,
                             const StreamSender::Parameters& parameters,
                             const Permissions& permissions)
    : shared_(shared),
      domain_(parameters.domain),
      path_mtu_(parameters.path_mtu),
      queue_(permissions.read_depth),
      stream_(shared, peer, queue_, parameters) {
  permit(permissions);
}

const Refusal* ReadResponder::check(const ReadRequest& request, const Permissions& permissions,
                                    const MemoryTable& memory, DomainId domain) {
  const bool is_read = request.operation == wire::Operation::kRead;
  const unsigned rights = is_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_ATOMIC;
  const ibv_sge& target = request.target;
  if ((permissions.access & rights) == 0 || permissions.read_depth == 0)
    return &refusal::kReadsNotEnabled;
  if (is_read ? target.length > wire::kMaxMessageSize : target.length != wire::kAtomicSize)
    return &refusal::kBadLength;
  if (!is_read && target.addr % wire::kAtomicSize != 0) return &refusal::kMisaligned;
  // As in RC, the rkey of a READ of zero bytes is not checked.
  if (target.length == 0) return nullptr;
  const uint8_t* start = locate(memory, domain, rights, target);
  if (start == nullptr) return is_read ? &refusal::kNoReadAccess : &refusal::kNoAtomicAccess;
  // A region's iova may be aligned where its memory is not.
  const bool is_aligned = is_read || reinterpret_cast<uintptr_t>(start) % wire::kAtomicSize == 0;
  return is_aligned ? nullptr : &refusal::kMisaligned;
}

void ReadResponder::permit(const Permissions& permissions) {
  depth_ = std::min<size_t>(std::max(permissions.read_depth, 1U), queue_.slots().size());
  stream_.source().require((permissions.access & IBV_ACCESS_REMOTE_READ) != 0
                               ? unsigned{IBV_ACCESS_REMOTE_READ}
                               : PayloadSource::kUnobtainable);
}

void ReadResponder::prepare_for(const ReadRequest& request) {
  const PacketNumber end = promised_ + MessageQueue::packets_for(request.target.length, path_mtu_);
  stream_.prepare_for(end - queue_.end_packet());
  promised_ = end;
}

void ReadResponder::answer(const ReadRequest& request, const wire::AtomicOperands& operands,
                           Instant now) {
  const ibv_sge& target = request.target;
  uint8_t* const start = locate(shared_.memory, domain_, 0, target);
  if (request.operation == wire::Operation::kRead) {
    const bool is_copied = target.length > 0 && target.length <= ResponseQueue::kMostCopied;
    queue_.add(request.number, target.length, target, is_copied ? start : nullptr, path_mtu_);
    ++shared_.counters.reads_received;
  } else {
    wire::Be64 found{};
    found.set(execute_atomic(request.operation, *reinterpret_cast<uint64_t*>(start), operands));
    // The atomic has happened, so the peer is owed its result whatever becomes of the region.
    queue_.add(request.number, sizeof found, {}, &found, path_mtu_);
    ++shared_.counters.atomics_received;
  }
  stream_.on_queued(now);
}

// No transport ACK is needed, because the requester completes a READ by itself.
void ReadResponder::on_sack(const wire::Packet& packet, Instant now) {
  stream_.on_sack(packet, now);
  if (stream_.cumulative_end() == stream_.packets().first()) return;
  stream_.on_acknowledged(stream_.cumulative_end(), now);
  queue_.remove_before(stream_.cumulative_end());
  stream_.on_completed(0);
}

void ReadResponder::on_peer_heard(Instant now) {
  if (!is_dormant()) return;
  woken_at_ = stream_.packets().first();
  stream_.retry(now);
}

}  // namespace mrc::transport
