#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "transport/qp_attributes.hpp"
#include "transport/requester/requester.hpp"
#include "transport/responder/responder.hpp"

namespace mrc::transport {

// One end of a connection. It is given work requests, packets and the time, and gives back frames
// (to the outbox), completions and a deadline. It does no I/O.
class QueuePair : NonMovable {
 public:
  struct Failure {
    std::optional<ibv_event_type> event;  // for faults that no completion reports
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

  // Throws an Error, and changes nothing, if the change is not allowed.
  void modify(const QpChange& change);
  // After the context's policy has changed. A profile that has gone from it stays in use.
  void apply_policy();
  QpStatus status() const;
  const path::EvSet* ev_set() const { return requester_ ? &requester_->ev_set() : nullptr; }

  // These return 0, or an errno value having posted nothing. A send needs the time only if no
  // packet is outstanding.
  int post_send(const ibv_send_wr& request, Instant now) { return post_all({&request, 1}, now); }
  int post_all(std::span<const ibv_send_wr> requests, Instant now);
  int post_receive(const ibv_recv_wr& request, Instant now);

  // The packet has passed its iCRC, unless it is trimmed.
  void receive(const wire::Packet& packet, path::Plane plane, Instant now);
  void flush_answers() {
    if (responder_) responder_->flush_answers();
  }

  bool waiting_for_receive() const { return responder_ && responder_->waiting_for_receive(); }
  bool is_looped() const { return peer_ && peer_->is_self(); }
  bool wants_to_send() const { return requester_ && requester_->wants_to_send(); }
  size_t packets_outstanding() const { return requester_ ? requester_->packets_outstanding() : 0; }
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
  void notice_failure();
  void fail();
  std::optional<Drop> screen(const wire::Packet& packet) const;
  void dispatch(const wire::Packet& packet, path::Plane plane, Instant now);

  EngineShared& shared_;
  uint32_t number_;
  std::unique_ptr<Directory::Hold> node_;  // from RTR on
  std::unique_ptr<Peer> peer_;             // from RTR on
  std::unique_ptr<Responder> responder_;   // from RTR on; in ERR, only if it was the cause
  std::unique_ptr<Requester> requester_;   // in RTS
  std::optional<uint64_t> cc_profile_;     // in RTS, unless it is the config file's
  Setup setup_;
  SendQueue sends_;
  ReceiveQueue receives_;
  QpAttributes attributes_;
};

}  // namespace mrc::transport
