// The verbs object for a queue pair (QP), which both ibv_create_qp and mrc_create_qp return. It
// wraps the protocol's transport::QueuePair with the locking, limits and events of the API. A QP
// stays for life on the engine (packet-processing loop) that had the fewest QPs at its creation,
// or on that of its SRQ.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "objects/cq.hpp"
#include "objects/memory.hpp"
#include "objects/send_batch.hpp"
#include "objects/srq.hpp"

namespace mrc::api {

// The object behind mrc_create_qp_hint: a program's description of the traffic that it expects. The
// device stores a hint and lets QPs refer to it, but does not act on it.
struct Hint : NonMovable {
  Hint(Context& context, const mrc_qp_hint_attr& initial)
      : owner(context), on_context(context.dependents()), attributes(initial) {}

  Context& owner;
  Dependents::Hold on_context;
  Dependents dependents;
  mrc_qp_hint_attr attributes;
};

// An ibv_qp_ex begins with an ibv_qp, so one object serves as both.
class Qp : public ibv_qp_ex, NonMovable {
 public:
  // These are the creation arguments. `limits`, `signal_all` and `user_context` are cap, sq_sig_all
  // and qp_context in ibv_qp_init_attr.
  struct Request {
    Pd& domain;
    Cq& send_cq;
    Cq& receive_cq;
    ibv_qp_cap limits;
    bool signal_all;
    // These are the IBV_QP_EX_WITH_* flags of send_ops_flags. With a value, the QP is an extended
    // QP, which takes the ibv_wr_* calls.
    std::optional<uint64_t> operations;
    void* user_context;
    // A QP from ibv_create_qp keeps RC's order: a message's last bytes are placed only after all
    // earlier data. A QP from mrc_create_qp places every packet as it arrives.
    transport::Ordering ordering;
    // This is IBV_QPT_RC or IBV_QPT_UD.
    ibv_qp_type type = IBV_QPT_RC;
    Srq* srq = nullptr;
  };

  // libibverbs's ibv_qp_to_qp_ex accepts a QP only if this private flag is set in the word that
  // follows the ibv_qp_ex.
  static constexpr uint32_t kExtendedMark = 2;

  // The process's first QP starts the device's ports, engines and control server. This function and
  // the other public ones take the locks that they need, except protocol().
  static Qp* create(Context& owner, const Request& request);
  // Throws EBUSY if the QP's asynchronous events stay unacknowledged for a few seconds. The QP then
  // still exists, in the RESET state.
  static void destroy(Qp& qp);
  static Qp& from(ibv_qp* qp) { return static_cast<Qp&>(*reinterpret_cast<ibv_qp_ex*>(qp)); }

  // These two implement ibv_post_send and ibv_post_recv.
  static int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) noexcept;
  static int post_receive(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** refused) noexcept;

  // Implements ibv_wr_complete. Posts all the requests and returns 0, or posts no request and
  // returns an errno value.
  int post_all(std::span<const ibv_send_wr> requests) noexcept;
  // Returns the work requests that the ibv_wr_* calls are building.
  SendBatch& batch() { return batch_; }

  // Implements ibv_modify_qp and mrc_modify_qp.
  void modify(const transport::QpChange& change);
  transport::QpAttributes attributes();
  Context& owner() const { return owner_; }
  // Returns the arguments with which the QP was created.
  const Request& request() const { return request_; }
  // Returns the QP's engine, together with the engine's lock.
  runtime::EngineSlot& slot() const { return slot_; }
  // The caller holds the lock of slot(), except to read the protocol's setup().
  const transport::QueuePair& protocol() const { return qp_.protocol(); }
  UnackedEvents& async_events() { return async_events_; }

 private:
  Qp(Context& owner, const Request& request);
  // Logs why the QP has entered the error state, and raises the asynchronous event, if there is
  // one.
  void on_failure(const transport::QueuePair::Failure& failure);
  void raise(ibv_event_type event) { owner_.raise({{{.qp = &qp_base}, event}, &async_events_}); }
  transport::QueuePair::Setup protocol_setup();

  // Moves the QP to the RESET state. The caller holds the device's lock (the locks of all engines).
  void reset();
  // Returns the current time if the QP has so few packets outstanding that a new request should be
  // sent at once. Returns nothing if the request should wait for a fuller burst.
  std::optional<Instant> time_to_send() const;
  // Tells the engine of the new requests. If `now`, the result of time_to_send(), has a value and
  // no QP is already waiting to send, this thread also sends the requests.
  void after_posting(std::optional<Instant> now) const;

  // This is kExtendedMark on an extended QP, and otherwise 0. It must be the first data member.
  [[maybe_unused]] uint32_t mark_;
  Context& owner_;
  runtime::EngineSlot& slot_;
  Request request_;
  // These keep the context, the PD and the two CQs from being destroyed before the QP.
  std::array<Dependents::Hold, 4> holds_;
  std::optional<Dependents::Hold> on_srq_;
  std::optional<Dependents::Hold> on_hint_;
  UnackedEvents async_events_;
  SendBatch batch_;
  engine::ScheduledQp qp_;
  // The hook resets the QP if the context is closed before the QP is destroyed.
  Context::CloseHook close_hook_;
};

}  // namespace mrc::api
