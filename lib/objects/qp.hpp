// The verbs object for a queue pair (QP), which both ibv_create_qp and mrc_create_qp return. It
// wraps the protocol's transport::QueuePair with the locking, limits and events of the API. A QP
// stays for life on the engine (packet-processing loop) that had the fewest QPs at its creation.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "objects/cq.hpp"
#include "objects/memory.hpp"
#include "objects/send_batch.hpp"

namespace mrc::api {

// A program's description of its traffic. QPs refer to a hint, but the device does not act on it.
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
  struct Request {
    Pd& domain;
    Cq& send_cq;
    Cq& receive_cq;
    ibv_qp_cap limits;
    bool signal_all;
    std::optional<uint64_t> operations;  // These are IBV_QP_EX_WITH_* flags.
    void* user_context;
    transport::Ordering ordering;
  };

  static constexpr uint32_t kExtendedMark = 2;

  static Qp* create(Context& owner, const Request& request);
  static void destroy(Qp& qp);
  static Qp& from(ibv_qp* qp) { return static_cast<Qp&>(*reinterpret_cast<ibv_qp_ex*>(qp)); }

  // These two implement ibv_post_send and ibv_post_recv.
  static int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) noexcept;
  static int post_receive(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** refused) noexcept;

  // Posts all the requests and returns 0, or posts none and returns an errno value.
  int post_all(std::span<const ibv_send_wr> requests) noexcept;
  SendBatch& batch() { return batch_; }

  void modify(const transport::QpChange& change);
  transport::QpAttributes attributes();
  const Request& request() const { return request_; }
  runtime::EngineSlot& slot() const { return slot_; }
  // The caller holds the lock of slot().
  const transport::QueuePair& protocol() const { return qp_.protocol(); }
  UnackedEvents& async_events() { return async_events_; }

 private:
  Qp(Context& owner, const Request& request);
  void on_failure(const transport::QueuePair::Failure& failure);

  void reset();
  std::optional<Instant> time_to_send() const;
  void after_posting(std::optional<Instant> now) const;

  // libibverbs looks for kExtendedMark right behind the ibv_qp_ex.
  [[maybe_unused]] uint32_t mark_;
  Context& owner_;
  runtime::EngineSlot& slot_;
  Request request_;
  std::array<Dependents::Hold, 4> holds_;
  std::optional<Dependents::Hold> on_hint_;
  UnackedEvents async_events_;
  SendBatch batch_;
  engine::ScheduledQp qp_;
  Context::CloseHook close_hook_;
};

}  // namespace mrc::api
