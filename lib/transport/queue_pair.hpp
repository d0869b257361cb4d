// A queue pair (QP): one end of an MRC connection. The class runs the QP state machine, and owns
// the work queues, the requester that sends writes and the responder that receives them.
//
// A QueuePair does no I/O and reads no clock. The engine passes in work requests, packets and the
// time. The QueuePair produces frames in the outbox, completions, and a deadline for on_timer().
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "transport/qp_attributes.hpp"
#include "transport/requester/requester.hpp"
#include "transport/responder/responder.hpp"

namespace mrc::transport {

class QueuePair : NonMovable {
 public:
  struct Failure {
    // This asynchronous event is set for a failure that no completion reports.
    std::optional<ibv_event_type> event;
    const char* cause;
  };

  struct Setup {
    DomainId domain;
    ibv_qp_cap limits;
    bool signal_all;
    Ordering ordering;
    CompletionQueue* send_completions;
    CompletionQueue* receive_completions;
    std::function<void(const Failure&)> on_failure;
  };

  QueuePair(EngineShared& shared, uint32_t number, Setup setup);

  uint32_t number() const { return number_; }
  ibv_qp_state state() const { return attributes_.verbs.qp_state; }
  const QpAttributes& attributes() const { return attributes_; }
  const Setup& setup() const { return setup_; }

  // Throws an Error if the change is not allowed. The QP is then unchanged.
  void modify(const QpChange& change);
  // Applies the policy of the EngineShared after a change. If the QP's profile has been removed
  // from the policy, the QP keeps using that profile.
  void apply_policy();
  QpStatus status() const;
  const path::EvSet* ev_set() const { return requester_ ? &requester_->ev_set() : nullptr; }

  // These functions return 0, or else post nothing and return an errno value. The two that post
  // sends read `now` only if no packet is outstanding.
  int post_send(const ibv_send_wr& request, Instant now) { return post_all({&request, 1}, now); }
  int post_all(std::span<const ibv_send_wr> requests, Instant now);
  int post_receive(const ibv_recv_wr& request, Instant now);

  // The caller must have checked the packet's iCRC, unless a switch trimmed off the payload.
  void receive(const wire::Packet& packet, path::Plane plane, Instant now);
  // Sends the acknowledgements that are due. The engine calls this after each burst.
  void flush_acks() {
    if (responder_) responder_->flush_acks();
  }

  bool waiting_for_receive() const { return responder_ && responder_->waiting_for_receive(); }
  // Returns whether the peer is a QP of this same device.
  bool is_looped() const { return peer_ && peer_->is_self(); }
  bool wants_to_send() const { return requester_ && requester_->wants_to_send(); }
  size_t packets_outstanding() const { return requester_ ? requester_->packets_outstanding() : 0; }
  // Puts up to `budget` data packets in the outbox, and returns how many.
  size_t transmit(size_t budget, Instant now);

  Instant deadline() const;
  void on_timer(Instant now);

 private:
  void check_profiles(const QpAttributes& attributes) const;
  Peer::Identity identity_of_peer(const QpAttributes& attributes) const;
  void check_peer(const QpAttributes& attributes) const;
  void start_receiving(const QpAttributes& attributes);
  void start_sending(const QpAttributes& attributes);
  void disconnect();
  void enter_error();
  void check_for_failure();
  void fail();
  std::optional<Drop> reason_to_drop(const wire::Packet& packet) const;
  void dispatch(const wire::Packet& packet, path::Plane plane, Instant now);

  EngineShared& shared_;
  uint32_t number_;
  // The next three members are created at RTR. In ERR, the responder remains only if it caused the
  // failure, so that it can repeat its NAK.
  std::unique_ptr<Directory::Hold> node_;
  std::unique_ptr<Peer> peer_;
  std::unique_ptr<Responder> responder_;
  // The requester exists only in RTS.
  std::unique_ptr<Requester> requester_;
  // This is the requester's congestion control profile. It is empty if the config file applies.
  std::optional<uint64_t> cc_profile_;
  Setup setup_;
  SendQueue sends_;
  ReceiveQueue receives_;
  QpAttributes attributes_;
};

}  // namespace mrc::transport
