#pragma once

#include <optional>
#include <span>

#include "link/qp_status.hpp"
#include "transport/requester/packetizer.hpp"
#include "transport/requester/recovery.hpp"
#include "transport/requester/retry_timer.hpp"

namespace mrc::transport {

// The sending half of a QP: what may go out now, and which requests are complete.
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
    ibv_wc_status status;  // for the oldest request; flushed, if it was the CQ that overran
    const char* cause;
  };

  Requester(EngineShared& shared, Peer& peer, SendQueue& queue, const Parameters& parameters);

  // Before a post: makes room to track it, so that sending never allocates. May throw.
  void prepare_for(std::span<const ibv_send_wr> requests);
  void on_posted(Instant now);

  // May throw, having changed nothing.
  void apply(const path::EvProfile& profile) {
    if (evs().in_use() || &profile != &evs().profile()) evs().apply(peer_.paths(profile));
  }
  void apply(const congestion::CcSettings& settings) { recovery_.path_control().apply(settings); }
  void describe(QpStatus& status) const;
  const path::EvSet& ev_set() const { return recovery_.path_control().evs(); }

  // Whether transmit() would send, given an open plane.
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

  // Once set, the QP must go to ERROR.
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
  bool emit(const Packetizer::Order& order, const path::Ev& ev, Instant now);
  void send_probe(path::Plane plane, Instant now);
  void send_probe(const path::Ev& ev, uint16_t id, Instant now);
  path::EvSet& evs() { return recovery_.path_control().evs(); }
  Instant reminder_due() const;
  void remind(Instant now);
  void on_progress(Instant now);
  void back_off(Instant refused_sent_at, Instant now);
  void complete_through(PacketNumber end, Instant now);
  void on_nak(const wire::Aeth& aeth, PacketNumber offender, Instant now);
  void refuse_locally(uint64_t request);
  void fail(ibv_wc_status status, const char* cause);

  EngineShared& shared_;
  Peer& peer_;
  SendQueue& queue_;
  Parameters parameters_;
  uint32_t psn_window_;  // at most that of the parameters
  Packetizer packetizer_;
  uint64_t sending_ = 0;              // the request that the next new packet belongs to
  uint64_t unreadable_ = kNoRequest;  // the first request with a bad local key
  PacketNumber sacked_through_ = 0;
  uint32_t immediates_in_flight_ = 0;
  bool idle_ = true;
  uint32_t reminders_ = 0;  // since the last transport ACK
  Instant quiet_since_ = kLongAgo;
  uint32_t refusals_ = 0;  // flights that the responder had no room for, since the last ACK
  Instant last_refusal_ = kLongAgo;
  Instant paused_until_ = kNever;  // kNever: not paused
  std::optional<Failure> failure_;
  RetryTimer retries_;
  Recovery recovery_;
};

}  // namespace mrc::transport
