#include "transport/requester/open_reads.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace mrc::transport {
namespace {

constexpr SendFailure kDeniedResponse{
    IBV_WC_REM_ACCESS_ERR, "the peer withdrew a region or its read access while it was being read"};
constexpr SendFailure kMalformedResponse{
    IBV_WC_BAD_RESP_ERR,
    "a response did not fit its request; check that both QPs have the same path MTU"};
constexpr SendFailure kBadScatterList{
    IBV_WC_LOC_PROT_ERR,
    "a scatter element is outside the region that its lkey names, or that region lacks "
    "IBV_ACCESS_LOCAL_WRITE"};

}  // namespace

OpenReads::OpenReads(EngineShared& shared, Peer& peer, const MessageQueue& requests,
                     DomainId domain, const StreamReceiver::Parameters& parameters)
    : shared_(shared), requests_(requests), domain_(domain), stream_(shared, peer, parameters) {}

void OpenReads::open(uint64_t request) {
  const PacketNumber first = end_packet_;
  end_packet_ +=
      MessageQueue::packets_for(requests_[request].response_length, stream_.parameters().path_mtu);
  reads_.push({request, first, end_packet_, nullptr});
}

// The SACK frees the response's slot, for which the next request may be waiting.
void OpenReads::close_oldest() {
  reads_.pop();
  ++oldest_number_;
  stream_.acknowledger().on_resumed();
}

OpenReads::Read* OpenReads::find(uint16_t number) {
  const auto position = static_cast<uint16_t>(number - oldest_number_);
  return position < reads_.size() ? &reads_[position] : nullptr;
}

const SendFailure* OpenReads::check(const wire::Packet& packet, PacketNumber number,
                                    const Read& read) const {
  const uint32_t length = requests_[read.request].response_length;
  const uint64_t offset = packet.reth->address.get();
  if (number < read.first_packet || number >= read.end_packet ||
      offset != static_cast<uint64_t>(number - read.first_packet) * stream_.parameters().path_mtu ||
      packet.reth->message_length.get() != length)
    return &kMalformedResponse;
  const uint32_t status = packet.reth->key.get();
  if (status == static_cast<uint32_t>(wire::Syndrome::kAccessError)) return &kDeniedResponse;
  const bool is_whole =
      stream_.payload_size_at(offset, length) == static_cast<int64_t>(packet.payload.size());
  return status == 0 && is_whole ? nullptr : &kMalformedResponse;
}

bool OpenReads::on_response(const wire::Packet& packet, PacketNumber sent_end, path::Plane plane,
                            Instant now) {
  if (!stream_.is_new(packet, plane, now)) return false;
  Read* const read = find(packet.meth->receive_msn.get());
  if (read == nullptr || requests_[read->request].end_packet > sent_end) {
    shared_.counters.drop(Drop::kStrayResponse);
    return false;
  }
  const PacketNumber number = expected() + (packet.bth->psn() - stream_.window().expected());
  if (read->failure == nullptr) read->failure = check(packet, number, *read);
  // A PSN that is another read's must not count as arrived.
  if (number < read->first_packet || number >= read->end_packet) return true;
  if (read->failure == nullptr && !place(packet, *read)) {
    stream_.turn_away(packet, plane);
    return false;
  }
  if (stream_.record(packet, plane, false)) {
    stream_.advance([this](const DeferredWork& work) {
      finish(work);
      return true;
    });
  }
  last_expected_ = expected();
  stream_.acknowledger().on_new(packet, plane);
  return true;
}

bool OpenReads::begin_run(const wire::Packet& packet, PacketNumber sent_end,
                          StreamReceiver::Run& run) {
  if (stream_.has_deferred_work() || empty() || packet.reth->key.get() != 0) return false;
  const Read& read = oldest();
  const Message& request = requests_[read.request];
  if (read.failure != nullptr || request.end_packet > sent_end) return false;
  last_expected_ = expected();
  const auto packets_done = static_cast<uint64_t>(last_expected_ - read.first_packet);
  run = {.opcode = wire::Opcode::kResponse,
         .offset = packets_done * stream_.parameters().path_mtu,
         .message_length = request.response_length};
  return stream_.begin_run(packet, domain_, requests_.list(read.request), run);
}

bool OpenReads::place(const wire::Packet& packet, Read& read) {
  const Message& request = requests_[read.request];
  const uint64_t offset = packet.reth->address.get();
  std::span<const uint8_t> bytes = packet.payload;
  // An atomic's result travels in network byte order, and the program gets it in its own.
  std::array<uint8_t, wire::kAtomicSize> result{};
  if (wire::is_atomic(request.operation())) {
    result =
        std::bit_cast<decltype(result)>(reinterpret_cast<const wire::Be64*>(bytes.data())->get());
    bytes = result;
  }
  StreamReceiver::Scatter scatter;
  if (!stream_.find_targets(domain_, requests_.list(read.request), offset, bytes.size(), scatter)) {
    read.failure = &kBadScatterList;
    return true;
  }
  const wire::Psn psn = packet.bth->psn();
  if (psn == stream_.window().expected()) {
    stream_.write(psn, scatter, bytes.data());
    return true;
  }
  const uint32_t length = request.response_length;
  const auto [accepted, work] =
      stream_.place_and_defer({psn, bytes, offset, length, offset + bytes.size() == length},
                              scatter.targets(), false, Deferral::kEarly);
  if (work != nullptr) work->number = request.number;
  return accepted;
}

// A read stays open until the window has passed its packets, so it is always found.
void OpenReads::finish(const DeferredWork& work) {
  if (work.held_size == 0) return;
  Read& read = *find(work.number);
  if (read.failure != nullptr) return;
  StreamReceiver::Scatter scatter;
  if (stream_.find_targets(domain_, requests_.list(read.request), work.address, work.held_size,
                           scatter)) {
    stream_.write(work.psn, scatter, work.held.data());
  } else {
    read.failure = &kBadScatterList;
  }
}

}  // namespace mrc::transport
