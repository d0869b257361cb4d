// A requester's READs and atomics from when they may be sent until their responses are whole, and
// the receiving end of the stream of those responses.
//
// Both ends work out from the requests' lengths which PSNs each response has. A response is placed
// in its request's scatter list, with the same ordering as a write.
#pragma once

#include "base/ring.hpp"
#include "queues/message_queue.hpp"
#include "transport/receiver/stream_receiver.hpp"

namespace mrc::transport {

// A QP has at most this many READs and atomics under way, as a requester and as a responder.
constexpr uint32_t kMaxReadDepth = 128;

class OpenReads : NonMovable {
 public:
  struct Read {
    // This is the request's index in the send queue.
    uint64_t request;
    // These are packet numbers in the stream of responses.
    PacketNumber first_packet;
    PacketNumber end_packet;
    // This is null unless the response was denied, was malformed or could not be placed.
    const SendFailure* failure;
  };

  // `requests` is the send queue, whose lists name regions of `domain`.
  OpenReads(EngineShared& shared, Peer& peer, const MessageQueue& requests, DomainId domain,
            const StreamReceiver::Parameters& parameters);

  size_t size() const { return reads_.size(); }
  bool empty() const { return reads_.empty(); }
  // Opens the next READ or atomic of the send queue. size() must be below kMaxReadDepth.
  void open(uint64_t request);
  // These three functions need a read that is open.
  const Read& oldest() const { return reads_.front(); }
  bool oldest_is_whole() const { return expected() >= oldest().end_packet; }
  void close_oldest();

  // Handles a packet of a response. Only the requests whose packets lie before `sent_end` have been
  // sent. Returns whether the packet was new and belonged to one of them.
  bool on_response(const wire::Packet& packet, PacketNumber sent_end, path::Plane plane,
                   Instant now);
  // Starts a run of the oldest response behind `packet`, which on_response() has just handled.
  bool begin_run(const wire::Packet& packet, PacketNumber sent_end, StreamReceiver::Run& run);
  StreamReceiver& stream() { return stream_; }
  const StreamReceiver& stream() const { return stream_; }

 private:
  // Returns the number of the first packet that has not been processed. No packet is more than a
  // window ahead of that one, so `last_expected_` is never far behind.
  PacketNumber expected() const {
    return last_expected_ +
           (stream_.window().expected() - (stream_.parameters().first_psn + last_expected_));
  }
  // Returns the open read with this read number, or null.
  Read* find(uint16_t number);
  // Returns why the packet, which has this number, cannot be part of the read's response, or null.
  const SendFailure* check(const wire::Packet& packet, PacketNumber number, const Read& read) const;
  // Returns false if the packet must be sent again, because there was no room to defer it.
  bool place(const wire::Packet& packet, Read& read);
  // Places the bytes that a packet held back, once it is the expected one.
  void finish(const DeferredWork& work);

  EngineShared& shared_;
  const MessageQueue& requests_;
  DomainId domain_;
  Ring<Read> reads_{kMaxReadDepth};
  uint16_t oldest_number_ = 1;
  // The next read's response starts at this packet.
  PacketNumber end_packet_ = 0;
  PacketNumber last_expected_ = 0;
  StreamReceiver stream_;
};

}  // namespace mrc::transport
