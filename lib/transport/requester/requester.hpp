// The half of an RC QP that sends its work requests, and completes them in posting order.
//
// The transport ACK, which is RC's cumulative ACK, completes a write or a SEND. A READ or an atomic
// also needs its whole response, and later requests complete only after it.
#pragma once

#include <memory>

#include "queues/send_queue.hpp"
#include "transport/requester/open_reads.hpp"
#include "transport/sender/stream_sender.hpp"

namespace mrc::transport {

class Requester : NonMovable {
 public:
  // These attributes may change while the QP is in RTS.
  struct Limits {
    // An immediate may wait this long at the responder for a posted receive.
    Duration receive_wait;
    uint8_t rnr_retry;
    // This many READs and atomics, from 1 to kMaxReadDepth, may await their responses.
    uint32_t read_depth;
  };

  // `queue` must be new or reset, because its first packet gets `parameters.first_psn`.
  Requester(EngineShared& shared, Peer& peer, SendQueue& queue,
            const StreamSender::Parameters& parameters);

  // The stream sends the packets and runs the timers. Once it has failed, the QP must move to ERR.
  StreamSender& stream() { return stream_; }
  const StreamSender& stream() const { return stream_; }
  void apply(const Limits& limits);

  // Call this before a READ or an atomic is posted. It may throw std::bad_alloc.
  void prepare_for_reads();
  // Call this after requests are posted.
  void on_posted(Instant now) {
    stream_.on_queued(now);
    if (reads_) [[unlikely]]
      admit();
  }

  // Handles a transport ACK, or a NAK, which ends the QP.
  void on_ack(const wire::Packet& packet, Instant now);
  // Handles the transport ACK that a packet of the peer's SEND may carry.
  void on_send(const wire::Packet& packet, Instant now);
  // Handles a packet of the stream of responses: a response, whole or trimmed, or a probe.
  void on_response_stream(const wire::Packet& packet, path::Plane plane, Instant now);
  // Returns what takes a run of responses behind `packet`, or null if there can be none.
  StreamReceiver* begin_run(const wire::Packet& packet, StreamReceiver::Run& run) {
    return reads_ && reads_->begin_run(packet, stream_.packets().end(), run) ? &reads_->stream()
                                                                             : nullptr;
  }
  // Sends the SACKs of responses that are due.
  void flush_acks() {
    if (reads_) reads_->stream().acknowledger().flush();
  }
  // Returns the bytes of the responses accepted so far.
  uint64_t bytes_received() const { return reads_ ? reads_->stream().bytes_received() : 0; }

 private:
  // Lets the stream send the requests up to the first that must wait for an earlier one.
  void admit();
  bool must_wait(const Message& request) const;
  // Takes the packets before `end` as acknowledged, and completes what that allows.
  void complete_through(PacketNumber end, Instant now);
  // Closes the reads whose responses are whole, and fails for the oldest if it went wrong.
  void close_reads(Instant now);
  // `offender` is the packet that the NAK names.
  void on_nak(const wire::Aeth& aeth, PacketNumber offender, Instant now);

  EngineShared& shared_;
  Peer& peer_;
  SendQueue& queue_;
  // This is null until the first READ or atomic, and until then every request is admitted.
  std::unique_ptr<OpenReads> reads_;
  // The requests before this index may be sent.
  uint64_t admitted_ = 0;
  // The packet of the last atomic that was admitted lies before this number.
  PacketNumber atomics_end_ = 0;
  uint32_t read_depth_ = 1;
  StreamSender stream_;
};

}  // namespace mrc::transport
