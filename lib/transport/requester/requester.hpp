// The sending half of a QP. The requester decides which packet may go out next, spreads packets
// over the paths, handles the responses, and completes work requests in posting order.
//
// A SACK (selective acknowledgement) tells which packets arrived, and drives retransmission and
// congestion control. Only the transport ACK, which is RC's cumulative ACK, completes a request.
#pragma once

#include <optional>
#include <span>

#include "link/qp_status.hpp"
#include "transport/requester/packetizer.hpp"
#include "transport/requester/recovery.hpp"
#include "transport/requester/retry_timer.hpp"

namespace mrc::transport {

class Requester : NonMovable {
 public:
  struct Parameters {
    uint32_t qpn;
    DomainId domain;
    uint32_t path_mtu;
    wire::Psn first_psn;
    uint32_t psn_window;
    uint32_t max_immediates;
    RetryPolicy retry;
    bool dynamic_mpr;
  };

  struct Failure {
    // The oldest request completes with this status. IBV_WC_WR_FLUSH_ERR means that the CQ overran.
    ibv_wc_status status;
    const char* cause;
  };

  Requester(EngineShared& shared, Peer& peer, SendQueue& queue, const Parameters& parameters);

  // Allocates what is needed to track `requests`, so that sending never allocates. Call this before
  // the requests are posted. It may throw.
  void prepare_for(std::span<const ibv_send_wr> requests);
  void on_posted(Instant now);

  // Switches to the entropy values (EVs) of `profile`, which select the paths. If this throws, the
  // requester is unchanged.
  void apply(const path::EvProfile& profile) {
    if (evs().in_use() || &profile != &evs().profile()) evs().apply(peer_.paths(profile));
  }
  void apply(const congestion::CcSettings& settings) { recovery_.path_control().apply(settings); }
  void describe(QpStatus& status) const;
  const path::EvSet& ev_set() const { return recovery_.path_control().evs(); }

  // Returns whether transmit() would send a packet, provided that a port has room.
  bool wants_to_send() const {
    return paused_until_ == kNever && recovery_.window().has_room() &&
           (recovery_.packets().has_lost() ? may_resend() : may_send_new());
  }
  size_t transmit(size_t budget, Instant now);
  size_t packets_outstanding() const {
    return static_cast<size_t>(recovery_.packets().end() - recovery_.packets().first());
  }

  void on_ack(const wire::Packet& packet, Instant now);
  void on_sack(const wire::Packet& packet, Instant now);
  void on_nack(const wire::Packet& packet, Instant now);

  Instant deadline() const;
  void on_timer(Instant now);

  // Returns nothing unless the requester has failed. After a failure, the QP must move to ERR.
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  static constexpr uint64_t kNoRequest = UINT64_MAX;

  PacketNumber number_of(wire::Psn psn) const;
  uint64_t request_of(PacketNumber packet) const;
  path::PlaneSet usable_planes() const;
  bool may_send_new() const;
  // The responder may have shrunk its window since the packet was sent.
  bool may_resend() const {
    return *recovery_.next_to_resend() - recovery_.cumulative_end() < psn_window_;
  }
  bool send_new(path::PlaneSet planes, bool last_of_turn, Instant now);
  bool resend(PacketNumber packet, Instant now);
  bool emit(const Packetizer::PacketSpec& spec, const path::Ev& ev, Instant now);
  void send_probe(path::Plane plane, Instant now);
  void send_probe(const path::Ev& ev, uint16_t id, Instant now);
  path::EvSet& evs() { return recovery_.path_control().evs(); }
  Instant ack_solicitation_due() const;
  void solicit_ack(Instant now);
  void on_progress(Instant now);
  void back_off(Instant refused_sent_at, Instant now);
  void complete_through(PacketNumber end, Instant now);
  void on_nak(const wire::Aeth& aeth, PacketNumber offender, Instant now);
  void on_bad_lkey(uint64_t request);
  void fail(ibv_wc_status status, const char* cause);

  EngineShared& shared_;
  Peer& peer_;
  SendQueue& queue_;
  Parameters parameters_;
  // The responder's SACKs may shrink this window below `parameters_.psn_window`.
  uint32_t psn_window_;
  Packetizer packetizer_;
  // The next new packet belongs to this request.
  uint64_t sending_ = 0;
  // This is the first request that has a bad lkey.
  uint64_t unreadable_ = kNoRequest;
  PacketNumber sacked_through_ = 0;
  uint32_t immediates_in_flight_ = 0;
  bool idle_ = true;
  // Counts how often a missing transport ACK was asked for, since the last transport ACK.
  uint32_t ack_solicitations_ = 0;
  Instant quiet_since_ = kLongAgo;
  // Counts the flights of packets that the responder had no room for, since the last transport ACK.
  uint32_t refusals_ = 0;
  Instant last_refusal_ = kLongAgo;
  // kNever means that sending is not paused.
  Instant paused_until_ = kNever;
  std::optional<Failure> failure_;
  RetryTimer retries_;
  Recovery recovery_;
};

}  // namespace mrc::transport
