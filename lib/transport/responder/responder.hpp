// The half of an RC QP that carries out the peer's requests.
//
// Packets arrive in any order, and each says where its payload goes, so a payload is placed on
// arrival, except for the few bytes that Ordering::kRc holds back. A receive completes, and a READ
// or an atomic is carried out, only when all earlier packets are done. An invalid request fails the
// QP only then too, and after the peer has all earlier responses.
//
// A SEND that finds no receive posted draws an RNR NAK. MRC has no such NAK for a write with
// immediate, which fails an MRC QP, and on a plain QP waits here without a time limit. Meanwhile
// packets are still placed and reported in selective acknowledgements (SACKs), but the PSN window
// and the transport ACK stop short of the immediate's packet.
#pragma once

#include <memory>

#include "transport/receiver/stream_receiver.hpp"
#include "transport/responder/read_responder.hpp"
#include "wire/header_predictor.hpp"

namespace mrc::transport {

class Responder : NonMovable {
 public:
  struct Parameters {
    StreamReceiver::Parameters stream;
    DomainId domain;
    // At most this many writes with immediate may wait for earlier packets or for a posted receive.
    // A further one is an invalid request.
    uint32_t max_immediates;
    // Responses follow this congestion control profile, if the policy has it.
    uint64_t cc_profile;
  };

  // The state of a run of writes (see engine/receive_run.hpp).
  struct Run {
    const MemoryRegion* region;
    // This describes every packet's target, except for its start.
    StreamReceiver::Target target;
    uint32_t packets;
    // The packets have rising PSNs, which are above `before` and reach `last`.
    wire::Psn before;
    wire::Psn last;
    // This is the last PSN with AckReq, or else `before`.
    wire::Psn ack_requested;
  };

  Responder(EngineShared& shared, Peer& peer, ReceiveQueue& receives, const Parameters& parameters);

  // Returns the payload bytes accepted so far, without duplicates.
  uint64_t bytes_received() const { return stream_.bytes_received(); }
  void permit(const Permissions& permissions);
  // Makes the responses take the EVs of `profile`, and follow the engine's current policy.
  void apply(const path::EvProfile& profile);

  // Handles a request's packet that arrived on the port of `plane`, or refuses an opcode that the
  // QP does not have. Check failure() afterwards.
  void on_request(const wire::Packet& packet, path::Plane plane, Instant now);
  // Starts a run behind `packet`, a write that on_request() has just handled. Returns false unless
  // that packet had a payload and no immediate, and no work is deferred.
  bool begin_run(const wire::Packet& packet, Run& run) const;
  // Takes a packet that the caller has found to be like the run's others. Returns whether the
  // packet is new and valid, and can be placed whole.
  bool fits_run(const Run& run, const wire::WriteFields& packet) const;
  // Places a packet that fits the run, once its iCRC has been checked.
  void continue_run(Run& run, const wire::WriteFields& packet, path::Plane plane);
  // Accounts for a run that has packets, before any other call. `last` arrived on `plane`.
  void end_run(const Run& run, const wire::Packet& last, path::Plane plane);
  // Starts a run of the SEND that `packet` belongs to, and returns what takes that run, or null.
  StreamReceiver* begin_run(const wire::Packet& packet, StreamReceiver::Run& run);
  void on_trimmed(const wire::Packet& packet, path::Plane plane) {
    stream_.on_trimmed(packet, plane);
  }
  void on_probe(const wire::Packet& packet, path::Plane plane, Instant now);
  // Sends the acknowledgements that are due or, after a failure, the failure's report. Call this
  // after each burst of packets, and after resume().
  void flush_acks();

  // Every request before this PSN is done. The reference stays up to date.
  const wire::Psn& expected() const { return stream_.window().expected(); }
  // Returns whether an immediate is waiting for the program to post a receive.
  bool waiting_for_receive() const { return waiting_for_ == Wait::kReceive; }
  // Goes on with the request that was waiting. Call this after a receive is posted, and only while
  // waiting_for_receive(). Check failure() afterwards.
  void resume(Instant now);

  // Returns what sends the responses, which is null before the first READ or atomic. The next three
  // functions need it, and each can cause a failure.
  const ReadResponder* reads() const { return reads_.get(); }
  size_t transmit(size_t budget, bool has_next_turn, Instant now) {
    return reads_->stream().transmit(budget, has_next_turn, now);
  }
  // Handles a SACK or a NACK of the responses.
  void on_response_report(const wire::Packet& packet, Instant now);
  void on_timer(Instant now);

  // Returns null unless the responder has failed. After a failure, the QP must move to ERR.
  const Refusal* failure() const { return failed_ ? refusal_ : nullptr; }
  // Makes the next flush_acks() send the failure's NAK again, on `plane`. The first NAK may have
  // been lost, so call this for each packet that arrives after the failure.
  void repeat_failure(path::Plane plane);

 private:
  using Target = StreamReceiver::Target;
  // What the expected packet, which has arrived, is waiting for.
  enum class Wait : uint8_t { kNothing, kReceive, kResponseSlot };

  // Each of these functions checks a new packet, places its payload and does or defers its work. It
  // returns false if the packet was not accepted.
  bool take_write(const wire::Packet& packet, path::Plane plane);
  bool take_extension(const wire::Packet& packet, path::Plane plane);
  bool take_send(const wire::Packet& packet, path::Plane plane);
  bool take_read(const wire::Packet& packet, path::Plane plane);
  // Returns why a write is invalid. For a valid one, returns null and fills in `target`.
  const Refusal* check_write(const wire::Packet& packet, Target& target) const;
  bool write_length_is_right(wire::Opcode opcode, uint32_t message, size_t payload) const;
  bool may_write() const { return (permissions_.access & IBV_ACCESS_REMOTE_WRITE) != 0; }
  // Returns the region of this rkey, or null unless the peer may write to it.
  const MemoryRegion* writable_region(uint32_t key) const;
  // Returns false if the memory for a response could not be allocated.
  bool prepare_response(const ReadRequest& request);
  // Places the payload of a write or a SEND that cannot be finished now, and records what is left.
  bool defer(const wire::Packet& packet, path::Plane plane, std::span<const Target> targets);
  // The next four functions return false, for the caller to pass on.
  bool turn_away(const wire::Packet& packet, path::Plane plane);
  bool send_rnr_nak(const wire::Packet& packet, path::Plane plane);
  bool reject(const wire::Packet& packet, path::Plane plane, const Refusal& refusal);
  // Records that packet `psn` is invalid. The responder fails once `psn` is the expected PSN.
  bool refuse(wire::Psn psn, const Refusal& refusal);
  Deferral reason_to_defer() const;
  void show_that_expected_waits(path::Plane plane);

  // Moves the PSN window on, and finishes the deferred work of the packets that it passes.
  void advance();
  // Each of these functions does the work of the expected packet. It returns false if the window
  // cannot advance, because the work must wait or is refused.
  bool finish(DeferredWork& work);
  bool finish_write(DeferredWork& work);
  bool finish_send(const DeferredWork& work);
  bool finish_read(const DeferredWork& work);
  static ReceivedMessage message_of(const wire::Packet& last);
  // Completes a posted receive. Returns false if the CQ overran, which fails the QP.
  bool deliver(const ReceivedMessage& message);
  void fail(const Refusal& refusal);
  // Goes on with a request or a refusal that was waiting for earlier responses.
  void review_responses(Instant now);
  // Adds to the engine's counter the messages that the window has passed since the last call.
  void count_messages();

  EngineShared& shared_;
  Peer& peer_;
  ReceiveQueue& receives_;
  Parameters parameters_;
  Permissions permissions_;
  StreamReceiver stream_;
  std::unique_ptr<ReadResponder> reads_;
  uint32_t messages_counted_ = 0;
  // Counts the writes with immediate whose work is deferred.
  uint32_t immediates_stashed_ = 0;
  // This is the RQMSN of the message that takes the oldest receive.
  uint16_t next_receive_msn_ = 1;
  Wait waiting_for_ = Wait::kNothing;
  // An RNR NAK has been sent since a receive last completed.
  bool lacks_receives_ = false;
  // This is why the lowest refused PSN was refused. The QP fails once all lower PSNs are done.
  const Refusal* refusal_ = nullptr;
  wire::Psn refused_psn_;
  bool failed_ = false;
  bool failure_report_due_ = false;
};

}  // namespace mrc::transport
