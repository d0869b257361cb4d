// The sending end of a reliable packet stream. It takes messages from a MessageQueue, decides which
// packet may go out next, spreads packets over the paths, and resends those that are lost. Its
// owner fills the queue, and decides when a message is done with.
//
// A SACK (selective acknowledgement) tells which packets arrived, and drives retransmission and
// congestion control. A packet is forgotten only once the owner has called on_acknowledged().
#pragma once

#include <optional>
#include <span>

#include "link/qp_status.hpp"
#include "transport/sender/ack_wait.hpp"
#include "transport/sender/packetizer.hpp"
#include "transport/sender/recovery.hpp"
#include "transport/sender/retry_timer.hpp"
#include "transport/sender/rnr_wait.hpp"

namespace mrc::transport {

class StreamSender : NonMovable {
 public:
  struct Parameters {
    uint32_t qpn;
    DomainId domain;
    uint32_t path_mtu;
    wire::Psn first_psn;
    // At most this many packets, and this many writes with immediate, may await the transport ACK.
    uint32_t psn_window;
    uint32_t max_immediates;
    RetryPolicy retry;
    // If this is set, each SACK may set the PSN window anew, up to `psn_window`. MPR (maximum PSN
    // range) is MRC's name for that window.
    bool dynamic_mpr;
    wire::StreamId stream = wire::StreamId::kRequests;
    // A stream that has SENDs needs the PSN that the QP's own responder expects.
    const wire::Psn* expected_from_peer = nullptr;
  };

  // `queue` must be new or reset, because its first packet gets `parameters.first_psn`.
  StreamSender(EngineShared& shared, Peer& peer, const MessageQueue& queue,
               const Parameters& parameters);

  // Allocates what is needed to track this many more packets, so that sending never allocates. Call
  // this before the packets are queued. It may throw std::bad_alloc.
  void prepare_for(PacketNumber packets) {
    const PacketNumber needed = queue_.end_packet() + packets - recovery_.packets().first();
    if (needed > prepared_for_) [[unlikely]]
      prepare(needed);
  }
  // Starts the retry timer if the stream was idle. Call this after messages are queued.
  void on_queued(Instant now);
  // Makes the new packets from this number on wait, until the next call.
  void hold_from(PacketNumber packet) { held_from_ = packet; }
  PayloadSource& source() { return packetizer_.source(); }

  // Switches to the entropy values (EVs) of `profile`, which select the paths. If this throws, the
  // sender is unchanged.
  void apply(const path::EvProfile& profile) {
    if (evs().in_use() || &profile != &evs().profile()) evs().apply(peer_.paths(profile));
  }
  void apply(const congestion::CcSettings& settings) { recovery_.path_control().apply(settings); }
  // Sets how long an immediate may wait at the responder for a posted receive, and how often a SEND
  // may be repeated for lack of one.
  void limit_receive_wait(Duration limit, uint8_t rnr_retry) {
    ack_wait_.limit_receive_wait(limit);
    rnr_wait_.limit_retries(rnr_retry);
  }
  // Adds this stream to the fields of `status` that concern sending.
  void describe(QpStatus& status) const;
  const path::EvSet& ev_set() const { return recovery_.path_control().evs(); }

  // Returns whether transmit() would send a packet, provided that a port has room.
  bool wants_to_send() const {
    if (paused_until_ != kNever) return false;
    const bool has_room = recovery_.path_control().has_room();
    if (!recovery_.packets().has_lost()) return has_room && may_send_new();
    return (has_room || timed_out_) && may_resend();
  }
  // Puts up to `budget` packets in the engine's outbox, lost packets first, and returns how many. A
  // new packet that uses up the budget asks for an acknowledgement, unless the QP `has_next_turn`.
  size_t transmit(size_t budget, bool has_next_turn, Instant now);
  const Parameters& parameters() const { return parameters_; }
  const MessageQueue& queue() const { return queue_; }
  // Returns the packets that were sent and are not yet acknowledged.
  const Scoreboard& packets() const { return recovery_.packets(); }
  // SACKs have shown that all packets before this number have been processed.
  PacketNumber cumulative_end() const { return recovery_.cumulative_end(); }
  // Returns the packet number nearest to the oldest outstanding packet that has this PSN.
  PacketNumber number_of(wire::Psn psn) const;
  // Returns the index of the message that an outstanding packet belongs to.
  uint64_t message_of(PacketNumber packet) const;
  // Returns the first message whose payload may not be read, or UINT64_MAX. That message must not
  // complete. The stream fails once it is the oldest.
  uint64_t first_unreadable() const { return unreadable_; }
  size_t packets_outstanding() const {
    return static_cast<size_t>(recovery_.packets().end() - recovery_.packets().first());
  }
  // Returns the bytes that are neither known to have arrived nor known to be lost.
  uint32_t bytes_in_flight() const { return recovery_.window().in_flight(); }
  // Returns the least round trip so far, or Duration::max() before the first.
  Duration least_rtt() const { return recovery_.health().least_rtt(); }
  // Returns the present round trip of the quickest sound plane, or Duration::max() if none is.
  Duration rtt() const { return recovery_.health().best_rtt(recovery_.health().sound()); }

  // Compares the planes if that is due, and reports those that have fallen sick. Call this before a
  // transport ACK is handled, while the window still shows what the stream was waiting for.
  void review_planes_if_due(Instant now) {
    if (now >= recovery_.path_control().planes().next_review()) review_planes(now);
  }
  // Forgets the packets before `end`, which must be after packets().first().
  void on_acknowledged(PacketNumber end, Instant now);
  // Call this when messages have left the queue, of which `immediates` were writes with immediate.
  void on_completed(uint32_t immediates);
  // Restarts the retry timer, and resets its count. The owner calls this for other signs that the
  // peer is at work.
  void on_progress(Instant now);
  // A NACK reports one packet that was trimmed or refused, which is usually just sent again.
  void on_sack(const wire::Packet& packet, Instant now);
  void on_nack(const wire::Packet& packet, Instant now);
  void on_rnr_nak(const wire::Packet& packet, Instant now);

  // Returns when on_timer() must next be called, or kNever while the queue is empty.
  Instant deadline() const;
  void on_timer(Instant now);

  // Returns nothing unless the stream has failed, which transmit(), on_timer() and any packet can
  // cause.
  const std::optional<SendFailure>& failure() const { return failure_; }
  // Records the first failure.
  void fail(const SendFailure& failure) {
    if (!failure_) failure_ = failure;
  }
  // Forgets the failure, and starts again with all retries.
  void retry(Instant now) {
    failure_.reset();
    on_progress(now);
  }

 private:
  static constexpr uint64_t kNoMessage = UINT64_MAX;
  // This value of `paused_until_` pauses sending until the responder moves on.
  static constexpr Instant kHeldBack = kNever - 1ns;

  // linked_planes() could carry data, as far as links and denials go. open_planes() also have room
  // in the outbox. usable_planes() may take the next packet.
  path::PlaneSet linked_planes() const;
  path::PlaneSet open_planes() const { return peer_.open_planes() & ev_set().planes(); }
  path::PlaneSet usable_planes() const;
  void review_planes(Instant now);
  path::PlaneSymptom symptom_of(path::Plane plane) const;
  bool may_send_new() const;
  // Returns whether the next lost packet is inside the PSN window, which the responder may have
  // shrunk since the packet was first sent, and need not wait because of an RNR NAK.
  bool may_resend() const {
    const PacketNumber packet = *recovery_.next_to_resend();
    return packet - cumulative_end() < psn_window_ &&
           (packet < rnr_wait_.refused() ||
            (packet == cumulative_end() && rnr_wait_.deadline() == kNever));
  }
  void prepare(PacketNumber packets);
  // Sends up to `budget` new packets on `planes`, for as long as nothing changes that transmit()
  // has checked. Returns how many.
  size_t send_new(path::PlaneSet planes, size_t budget, bool has_next_turn, Instant now);
  // Sends one new packet, and returns whether another may follow. None may if it `is_final`.
  bool send_next(path::PlaneSet planes, bool is_final, Instant now);
  // Sends as many new packets of one size as it can without reaching a limit or packet `stop` - 1.
  // Each fares as in send_next(), but the checks are made once for all.
  void send_run(path::PlaneSet planes, PacketNumber stop, Instant now);
  void choose_evs(path::PlaneSet planes, SendRun& run);
  size_t longest_run(path::PlaneSet planes, uint32_t nominal_size) const;
  // These two functions return whether a packet was queued. resend() also records the packet.
  bool resend(PacketNumber packet, Instant now);
  bool repeat(PacketNumber packet, const path::Ev& ev, Instant now);
  // A probe asks the responder for a SACK. The first form tests a plane, and the second one EV.
  void send_probe(path::Plane plane, Instant now);
  void send_probe(const path::Ev& ev, uint16_t id, Instant now);
  path::EvSet& evs() { return recovery_.path_control().evs(); }
  bool waits_only_for_ack() const {
    return recovery_.all_delivered() || paused_until_ == kHeldBack ||
           (rnr_wait_.is_active() && recovery_.peer_awaits_receive());
  }
  // Returns whether messages are queued although every packet that may be sent is acknowledged. The
  // owner is then waiting for a response, and check_peer() finds out whether the peer is alive.
  bool waits_only_for_response() const { return packets().empty() && !may_send_new(); }
  Instant peer_check_due() const;
  void check_peer(Instant now);
  void check_ack_timeout(Instant now);
  // Uses up a retry. Returns false if the stream has failed for lack of them.
  bool use_retry(Instant now);
  // If SACKs show that every packet has arrived but the transport ACK is missing, solicit_ack()
  // asks for that ACK at the time that ack_solicitation_due() returns.
  Instant ack_solicitation_due() const;
  void solicit_ack(Instant now);
  // Returns whether the responder has the oldest unacknowledged packet, and that packet carries an
  // immediate. The responder is then waiting for its program to post a receive.
  bool immediate_is_held() const;
  void on_immediate_held(bool by_probe_answer, Instant now);
  // Handles a NACK from a responder that is short of resources. Repeated refusals pause sending.
  // `refused_sent_at` is when the refused packet was sent.
  void back_off(Instant refused_sent_at, Instant now);
  // A responder that has refused a packet and is waiting for a receive would refuse more packets
  // too. This function holds the QP back for as long as that is so.
  void review_hold();
  void on_unreadable(uint64_t message);

  EngineShared& shared_;
  Peer& peer_;
  const MessageQueue& queue_;
  Parameters parameters_;
  // The responder's SACKs may shrink this window below `parameters_.psn_window`.
  uint32_t psn_window_;
  Packetizer packetizer_;
  // The next new packet belongs to this message.
  uint64_t sending_ = 0;
  uint64_t unreadable_ = kNoMessage;
  PacketNumber held_from_ = kNoPacket;
  // This is the highest DeliveryReport::cumulative_end so far. Only a SACK beyond it may change
  // `psn_window_`, because an older SACK may arrive late.
  PacketNumber sacked_through_ = 0;
  uint32_t immediates_in_flight_ = 0;
  // prepare_for() has nothing to do while the queue holds at most this many packets.
  PacketNumber prepared_for_ = 0;
  // The queue is empty, so no timer runs.
  bool idle_ = true;
  // The ACK timeout has expired, so one resend may exceed the congestion window. Packets whose fate
  // is unknown may fill that window, and only an answer to the resend can free it.
  bool timed_out_ = false;
  // Counts how often the responder had no room for a packet, since the last transport ACK. Packets
  // that were in flight together count once.
  uint32_t refusals_ = 0;
  Instant last_refusal_ = kLongAgo;
  // kNever means that sending is not paused.
  Instant paused_until_ = kNever;
  Instant last_peer_check_ = kLongAgo;
  std::optional<SendFailure> failure_;
  AckWait ack_wait_;
  RnrWait rnr_wait_;
  RetryTimer retries_;
  Recovery recovery_;
};

}  // namespace mrc::transport
