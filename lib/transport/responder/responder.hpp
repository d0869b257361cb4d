// The receiving half of a QP. The responder checks each write packet, places the payload in memory,
// and completes writes with immediate ("immediates") in the order in which the peer posted them.
//
// MRC packets arrive in any order, and each packet carries its own address and rkey, so a payload
// is placed on arrival, except for the few bytes that Ordering::kRc holds back. An invalid request
// fails the QP only after all earlier packets are done.
//
// MRC has no RNR NAK. An immediate that finds no receive posted fails an MRC QP, and on a plain QP
// waits here without a time limit, which the requester keeps. Meanwhile packets are still placed
// and reported in selective acknowledgements (SACKs), but the PSN window and the transport ACK stop
// short of the immediate's packet.
#pragma once

#include <optional>

#include "transport/responder/acknowledger.hpp"
#include "wire/header_predictor.hpp"

namespace mrc::transport {

enum class Ordering : uint8_t {
  // An immediate completes only after all earlier data is in memory, and nothing else is ordered.
  // This is what the MRC specification asks for.
  kMrc,
  // This is the ordering that programs written for RC rely on, and adds two rules. The last
  // kOrderedTail bytes of a message appear after everything that was posted before them. And unless
  // the region has relaxed ordering, no packet overwrites the bytes of a packet with a higher PSN.
  kRc,
};

class Responder : NonMovable {
 public:
  struct Parameters {
    uint32_t qpn;
    DomainId domain;
    uint32_t path_mtu;
    wire::Psn first_psn;
    // The responder accepts this many PSNs, counted from the first that it has not processed.
    uint32_t psn_window;
    // At most this many immediates may wait for earlier packets or for a posted receive. A further
    // immediate is an invalid request.
    uint32_t max_immediates;
    Ordering ordering;
    // While this engine's receive ring is filling, `dynamic_mpr` lets SACKs shrink the requester's
    // PSN window, and `flow_control` lets them shrink its congestion window.
    bool dynamic_mpr;
    bool flow_control;
  };

  // These attributes may change while the QP is connected.
  struct Permissions {
    bool remote_write = false;
  };

  struct Failure {
    // This is the syndrome of the NAK that tells the peer. It is empty only for an overrun of the
    // receive CQ, which no syndrome fits. The peer then gets a NACK with the fatal reason
    // kUnexpectedEvent.
    std::optional<wire::Syndrome> nak;
    // The program gets this asynchronous event, and the log gets `cause`.
    ibv_event_type event;
    const char* cause;
  };

  // Where a payload goes. If `relaxed` is set, the payload may overwrite the bytes of later
  // packets.
  struct Target {
    uint8_t* start = nullptr;
    bool relaxed = true;
    // The payload is placed with non-temporal stores.
    bool streams = false;
  };

  // The state of a run of writes (see engine/write_run.hpp). Every packet has `payload` bytes.
  struct Run {
    const MemoryRegion* region;
    Target target;
    uint32_t payload;
    uint32_t packets;
    uint32_t messages_before;
    // The packets have rising PSNs, which are above `before` and reach `last`.
    wire::Psn before;
    wire::Psn last;
    // This is the last PSN with AckReq, or else `before`.
    wire::Psn ack_requested;
  };

  Responder(EngineShared& shared, Peer& peer, ReceiveQueue& receives, const Parameters& parameters);

  // Returns the payload bytes accepted so far, without duplicates.
  uint64_t bytes_received() const { return bytes_received_; }
  void permit(const Permissions& permissions) { permissions_ = permissions; }

  // Handles a write packet that arrived on the port of `plane`, or refuses a request whose opcode
  // MRC does not have. Check failure() afterwards.
  void on_request(const wire::Packet& packet, path::Plane plane, Instant now);
  // Starts a run behind `packet`, which on_request() has just handled. Returns false unless that
  // packet was a plain write with a payload, and no work is deferred.
  bool begin_run(const wire::Packet& packet, Run& run) const;
  // Takes a packet that the caller has found to be like the run's others. Returns whether the
  // packet is new and valid, and can be placed whole.
  bool fits_run(const Run& run, const wire::WriteFields& packet) const;
  // Places a packet that fits the run, once its iCRC has been checked.
  void continue_run(Run& run, const wire::WriteFields& packet, path::Plane plane);
  // Accounts for a run that has packets, before any other call. `last` arrived on `plane`.
  void end_run(const Run& run, const wire::Packet& last, path::Plane plane);
  // Handles a write packet whose payload a congested switch cut off, by sending a NACK that asks
  // for the packet again.
  void on_trimmed(const wire::Packet& packet, path::Plane plane);
  // Answers the requester's reliability probe with SACKs.
  void on_probe(const wire::Packet& packet, path::Plane plane, Instant now) {
    acknowledger_.set_time(now);
    acknowledger_.on_probe(packet, plane);
  }
  // Sends the acknowledgements that are due or, after a failure, the failure's report. Call this
  // after each burst of packets, and after resume().
  void flush_acks();

  // Returns whether an immediate is waiting for the program to post a receive.
  bool waiting_for_receive() const { return waiting_for_receive_; }
  // Completes the waiting immediate. Call this after a receive is posted, and only while
  // waiting_for_receive(). Check failure() afterwards.
  void resume(Instant now);

  // Returns null unless the responder has failed. After a failure, the QP must move to ERR.
  const Failure* failure() const { return failed_ ? refusal_ : nullptr; }
  // Makes the next flush_acks() send the failure's NAK again, on `plane`. The first NAK may have
  // been lost, so call this for each packet that arrives after the failure.
  void repeat_failure(path::Plane plane);

 private:
  // Returns why the packet is invalid. For a valid packet, returns null and fills in `target`.
  const Failure* check(const wire::Packet& packet, Target& target) const;
  bool length_is_right(wire::Opcode opcode, uint32_t message, size_t payload) const;
  // Returns the region of this rkey, or null unless the peer may write to it.
  const MemoryRegion* writable_region(uint32_t key) const;
  Target target_in(const MemoryRegion& region, uint8_t* start, size_t payload) const;
  // Returns how many bytes at the end of an out-of-order packet must wait for all earlier packets.
  size_t tail_size(const wire::Packet& packet, const uint8_t* start) const;
  // Places the expected packet's payload, and completes its immediate, for which there is a
  // receive.
  void accept(const wire::Packet& packet, const Target& target);
  // Places any other packet's payload, and defers what must wait. Returns false, and changes
  // nothing, if the packet needs a DeferredWork and the pool refuses. The expected packet is
  // always accepted.
  bool accept_and_defer(const wire::Packet& packet, const Target& target);
  // Asks the requester to send a packet again later, because there was no room for it.
  void turn_away(const wire::Packet& packet, path::Plane plane);
  // Copies bytes of packet `psn` to `target`, and spares later packets' bytes unless it is relaxed.
  void write(wire::Psn psn, const Target& target, const uint8_t* source, size_t size);
  // Moves the PSN window past the packets that have arrived without a gap, and calls finish() for
  // each that has deferred work.
  void advance();
  // Places the expected packet's held-back bytes, and completes its immediate. Returns false if the
  // window cannot advance, because no receive is posted or the QP has failed.
  bool finish(DeferredWork& work);
  // Completes a posted receive. Returns false if the CQ overran, which fails the QP.
  bool deliver(const Immediate& immediate);
  // Records that packet `psn` is invalid. The responder fails once `psn` is the expected PSN.
  void refuse(wire::Psn psn, const Failure& failure);

  EngineShared& shared_;
  Peer& peer_;
  ReceiveQueue& receives_;
  Parameters parameters_;
  Permissions permissions_;
  ReceiveWindow window_;
  Acknowledger acknowledger_;
  DeferredList deferred_;
  uint64_t bytes_received_ = 0;
  // Counts the immediates that are waiting in `deferred_`.
  uint32_t immediates_stashed_ = 0;
  bool waiting_for_receive_ = false;
  // This is why the lowest refused PSN was refused. The QP fails once all lower PSNs are done.
  const Failure* refusal_ = nullptr;
  wire::Psn refused_psn_;
  bool failed_ = false;
  bool failure_report_due_ = false;
};

}  // namespace mrc::transport
