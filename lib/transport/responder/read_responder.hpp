// The part of a responder that carries out READs and atomics, and sends their responses.
//
// The responses form a packet stream of their own, so they wait neither for the QP's own requests
// nor for RTS. A response keeps its slot until all of it is acknowledged. An atomic's result is
// resent from that slot, so the atomic happens once.
#pragma once

#include "transport/responder/refusal.hpp"
#include "transport/sender/stream_sender.hpp"

namespace mrc::transport {

// These attributes of a responder may change while its QP is connected.
struct Permissions {
  // These are the QP's IBV_ACCESS_REMOTE_* flags.
  unsigned access = 0;
  // At most this many responses are under way. A further request waits for one of them to end.
  uint32_t read_depth = 0;
  // This is `min_rnr_timer`.
  uint8_t rnr_timer = 0;
};

// The RETH and the read number of a READ or an atomic.
struct ReadRequest {
  wire::Operation operation;
  uint16_t number;
  // The element's lkey is the request's rkey.
  ibv_sge target;
};

class ResponseQueue : public MessageQueue {
 public:
  // A READ of at most this many bytes is copied at once, so that no later write shows in it.
  static constexpr uint32_t kMostCopied = 64;

  explicit ResponseQueue(uint32_t depth) : MessageQueue(depth, 1, kMostCopied) {}

  size_t size() const { return end() - oldest(); }
  // Adds the response of `length` bytes to the request with this read number. `source` is the
  // memory that the peer must still be allowed to read whenever a packet is sent. If `copy` is not
  // null, the bytes are taken from there at once.
  void add(uint16_t number, uint32_t length, const ibv_sge& source, const void* copy,
           uint32_t path_mtu);
  // Removes the responses whose packets all lie before `end_packet`.
  void remove_before(PacketNumber end_packet);
};

class ReadResponder : NonMovable {
 public:
  // `parameters` are those of the stream of responses.
  ReadResponder(EngineShared& shared, Peer& peer, const StreamSender::Parameters& parameters,
                const Permissions& permissions);

  // Returns why a request must be refused, or null.
  static const Refusal* check(const ReadRequest& request, const Permissions& permissions,
                              const MemoryTable& memory, DomainId domain);
  void permit(const Permissions& permissions);
  // Allocates what the response to an arrived request will need. It may throw std::bad_alloc.
  void prepare_for(const ReadRequest& request);
  bool has_free_slot() const { return queue_.size() < depth_; }
  // Carries out a request that check() has just accepted, and for which a slot is free. A READ
  // ignores `operands`.
  void answer(const ReadRequest& request, const wire::AtomicOperands& operands, Instant now);

  StreamSender& stream() { return stream_; }
  const StreamSender& stream() const { return stream_; }
  void on_sack(const wire::Packet& packet, Instant now);

  // A requester that has its responses may leave without its last SACK having arrived, which must
  // not fail this QP. So when the retries run out, the stream merely falls dormant, until the peer
  // is heard from.
  bool is_dormant() const { return stream_.failure().has_value(); }
  void on_peer_heard(Instant now);
  // Returns whether the stream has fallen dormant again without any progress since it was woken.
  bool has_failed() const { return is_dormant() && woken_at_ == stream_.packets().first(); }
  // Returns whether the peer has every response, or has left.
  bool is_settled() const { return queue_.empty() || is_dormant(); }

  bool wants_to_send() const { return !is_settled() && stream_.wants_to_send(); }
  Instant deadline() const { return is_settled() ? kNever : stream_.deadline(); }

 private:
  EngineShared& shared_;
  DomainId domain_;
  uint32_t path_mtu_;
  size_t depth_ = 0;
  // The responses to all the requests that have arrived end before this packet.
  PacketNumber promised_ = 0;
  // This was the oldest unacknowledged packet when the stream was last woken.
  PacketNumber woken_at_ = kNoPacket;
  ResponseQueue queue_;
  StreamSender stream_;
};

}  // namespace mrc::transport
