// A queue pair (QP): one end of an RC connection, or a UD endpoint. The class runs the QP state
// machine, and owns the work queues and the two halves that send and receive.
//
// A QueuePair does no I/O and reads no clock. The engine passes in work requests, packets and the
// time, under its lock. The QueuePair produces completions, a deadline for on_timer(), and frames,
// which wait in the engine's outbox for their port.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "transport/datagram/datagram_receiver.hpp"
#include "transport/datagram/datagram_sender.hpp"
#include "transport/qp_attributes.hpp"
#include "transport/requester/requester.hpp"
#include "transport/responder/responder.hpp"

namespace mrc::transport {

class QueuePair : NonMovable {
 public:
  struct Failure {
    // This is the asynchronous event to raise. It is empty if a completion reports the failure.
    std::optional<ibv_event_type> event;
    const char* cause;
  };

  struct Setup {
    // This is the QP's protection domain.
    DomainId domain;
    ibv_qp_cap limits;
    // This is verbs' `sq_sig_all`.
    bool signal_all;
    // Only a QP with RC's ordering has the operations that MRC 1.0 lacks.
    Ordering ordering;
    // Both CQs are required, may be the same, and must outlive the QP.
    CompletionQueue* send_completions;
    CompletionQueue* receive_completions;
    // This is called after a failure has moved the QP to ERR, but not when modify() does so.
    std::function<void(const Failure&)> on_failure;
    // This is IBV_QPT_RC or IBV_QPT_UD. A UD QP takes only address handles of `context`.
    ibv_qp_type type = IBV_QPT_RC;
    const ibv_context* context = nullptr;
    // The QP takes its receives from this SRQ, if any, which must outlive the QP. Whenever such a
    // QP has moved to ERR, `on_last_receive` is called.
    PostedReceives* shared_receives = nullptr;
    std::function<void()> on_last_receive = [] {};

    bool supports(ibv_wr_opcode opcode) const {
      const auto code = static_cast<uint32_t>(opcode);
      if (type == IBV_QPT_UD) return code == IBV_WR_SEND || code == IBV_WR_SEND_WITH_IMM;
      return code <=
             (ordering == Ordering::kRc ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_RDMA_WRITE_WITH_IMM);
    }
  };

  QueuePair(EngineShared& shared, uint32_t number, Setup setup);

  uint32_t number() const { return number_; }
  ibv_qp_state state() const { return attributes_.verbs.qp_state; }
  const QpAttributes& attributes() const { return attributes_; }
  const Setup& setup() const { return setup_; }

  // Throws an Error if the change is not allowed. The QP is then unchanged.
  void modify(const QpChange& change);
  // Reads the QP's EV profile, its congestion control profile and the denied paths again. Call this
  // after EngineShared::set_policy(). If the new policy lacks either profile, the QP keeps the
  // version of that profile that it already has. The QP's headers are prebuilt, so it also keeps
  // its EV profile if the new version needs other outer (SRv6) headers.
  void apply_policy();
  QpStatus status() const;
  // Returns the QP's view of the health of its EVs (paths), or null if the QP has none.
  const path::EvSet* ev_set() const;

  // These functions return 0, or else post nothing and return an errno value. Sends need RTS, and
  // receives any state but RESET. In ERR, both are accepted and complete at once as flushed. A send
  // leaves only in transmit().
  //
  // post_list() follows the `next` pointers, and differs in that it keeps the requests before the
  // one that it refuses, at which it leaves `next`.
  //
  // The functions for sends use `now` only to start the retry timer of an idle QP. While
  // packets_outstanding() is not 0, the caller may therefore save a clock read and pass any time.
  int post_list(const ibv_send_wr*& next, Instant now);
  int post_all(std::span<const ibv_send_wr> requests, Instant now);
  // This uses `now` only if waiting_for_receive(), and then acts like on_receive_posted() too.
  int post_receive(const ibv_recv_wr& request, Instant now);
  // Completes the write that was waiting_for_receive(), if any. The caller must then call
  // flush_acks().
  void on_receive_posted(Instant now);

  // Handles a packet that arrived on the port of `plane`. The caller must have checked the packet's
  // iCRC, unless a switch trimmed off the payload.
  void receive(const wire::Packet& packet, path::Plane plane, Instant now);
  // Starts a run of writes behind `packet`, which receive() has just been given. Returns the
  // responder for the run's packets, or null if no run can follow.
  Responder* begin_run(const wire::Packet& packet, Responder::Run& run) const;
  StreamReceiver* begin_run(const wire::Packet& packet, StreamReceiver::Run& run) const;
  void end_run(const Responder::Run& run, const wire::Packet& last, path::Plane plane);
  // Sends the acknowledgements that are due. Call this after each burst, and after on_timer().
  void flush_acks() {
    if (responder_) responder_->flush_acks();
    if (requester_) requester_->flush_acks();
  }

  // Returns whether a write with immediate has arrived, and cannot complete until the program posts
  // a receive request.
  bool waiting_for_receive() const { return responder_ && responder_->waiting_for_receive(); }
  // Returns whether the peer is a QP of this same device.
  bool is_looped() const { return peer_ && peer_->is_self(); }
  // Returns whether transmit() would send a packet, provided that a port has room.
  bool wants_to_send() const {
    return (requester_ && requester_->stream().wants_to_send()) ||
           (reads() != nullptr && reads()->wants_to_send()) ||
           (datagram_sender_ && datagram_sender_->wants_to_send());
  }
  // Returns whether no plane has a link and a next hop for the packet that the QP wants to send.
  bool lacks_links() const {
    return datagram_sender_ ? datagram_sender_->lacks_path() : peer_->linked_planes().empty();
  }
  // Returns how many packets of requests were sent and are not yet covered by a transport ACK.
  size_t packets_outstanding() const {
    return requester_ ? requester_->stream().packets_outstanding() : 0;
  }
  // Calls `visit` with each of the QP's streams, of which there are at most two: that of its own
  // requests, and that of its responses.
  template <typename Visit>
  void each_stream(Visit visit) const {
    if (requester_) visit(std::as_const(*requester_).stream());
    if (reads() != nullptr) visit(reads()->stream());
  }
  // Puts up to `budget` data packets in the outbox, and returns how many.
  size_t transmit(size_t budget, bool has_next_turn, Instant now);

  // Returns when on_timer() must next be called. Any call that changes the QP may move this time.
  Instant deadline() const;
  void on_timer(Instant now);

 private:
  const ReadResponder* reads() const { return responder_ ? responder_->reads() : nullptr; }
  // Throws unless the EV profile and the congestion control profile in `attributes` each name an
  // ONLINE profile, or have the id 0, which asks for the device's default.
  void check_profiles(const QpAttributes& attributes) const;
  // Returns attributes.peer(), plus the outer headers that the QP's EV profile prescribes, if any.
  Peer::Identity identity_of_peer(const QpAttributes& attributes) const;
  // Throws if the peer's address, the path MTU or the DSCP cannot work on this device.
  void check_peer(const QpAttributes& attributes) const;
  // These two functions carry out the moves to RTR and to RTS.
  void start_receiving(const QpAttributes& attributes);
  void start_sending(const QpAttributes& attributes);
  // Carries out the move to RESET, which discards all work requests without completing them.
  void disconnect();
  // Carries out the move to ERR, which completes all work requests as flushed.
  void enter_error();
  // Calls fail() if one of the QP's halves has recorded a new failure.
  void check_for_failure();
  // Moves the QP to ERR, and then calls `on_failure`. After a SendFailure, the oldest send first
  // completes with the error.
  void fail(const Failure& failure);
  void fail(SendFailure failure);

  // check_other() takes any request but a write without an immediate on an RC QP.
  SendQueue::Checked check(const ibv_send_wr& request) const;
  SendQueue::Checked check_other(const ibv_send_wr& request) const;
  // Allocates what a READ or an atomic needs. It may throw std::bad_alloc.
  void prepare_for_read(ibv_wr_opcode opcode);
  // Serves a UD QP, and an RC QP that is not in RTS.
  template <bool kIsSimpleWrite>
  int post_one(const ibv_send_wr& request, Requester& requester, Instant now);
  int post_list_without_requester(const ibv_send_wr*& next);

  std::optional<Drop> reason_to_drop(const wire::Packet& packet) const;
  bool p_key_matches(const wire::Packet& packet) const;
  // These functions pass a packet to the right half of the QP, according to its opcode.
  void dispatch(const wire::Packet& packet, path::Plane plane, Instant now);
  void dispatch_extension(const wire::Packet& packet, path::Plane plane, Instant now);
  void dispatch_trimmed(const wire::Packet& packet, path::Plane plane, Instant now);
  void receive_without_responder(const wire::Packet& packet, path::Plane plane);
  size_t transmit_both(size_t budget, bool has_next_turn, Instant now);

  EngineShared& shared_;
  uint32_t number_;
  // The responses went first in the last turn.
  bool responses_led_ = false;
  Setup setup_;
  SendQueue sends_;
  ReceiveQueue receives_;
  // An RC QP creates the next three members at RTR. `node_` keeps the peer's entry, which has its
  // next hops, in the device's directory of remote nodes.
  std::unique_ptr<Directory::Hold> node_;
  std::unique_ptr<Peer> peer_;
  // In ERR, the responder remains only if it caused the failure, so that it can repeat its NAK.
  std::unique_ptr<Responder> responder_;
  // The requester exists only in RTS.
  std::unique_ptr<Requester> requester_;
  // A UD QP has these two members instead, from RTR and from RTS on.
  std::unique_ptr<DatagramReceiver> datagram_receiver_;
  std::unique_ptr<DatagramSender> datagram_sender_;
  // This is the id of the controller's congestion control profile that the requester uses. It is
  // empty if the requester uses the congestion settings of the config file.
  std::optional<uint64_t> cc_profile_;
  QpAttributes attributes_;
};

}  // namespace mrc::transport
