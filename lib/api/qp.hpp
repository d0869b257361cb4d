#pragma once

#include <array>
#include <optional>

#include "api/cq.hpp"
#include "api/memory.hpp"

namespace mrc::api {

// What a program says about its traffic. QPs refer to it; nothing acts on it.
struct Hint : Pinned {
  Hint(Context& context, const mrc_qp_hint_attr& initial)
      : owner(context), on_context(context.dependents()), attributes(initial) {}

  Context& owner;
  Dependents::Hold on_context;
  Dependents dependents;
  mrc_qp_hint_attr attributes;
};

// An ibv_qp_ex begins with an ibv_qp, so one object serves as both.
class Qp : public ibv_qp_ex, Pinned {
 public:
  struct Request {
    Pd& domain;
    Cq& send_cq;
    Cq& receive_cq;
    ibv_qp_cap limits;
    bool signal_all;
    uint64_t operations;  // IBV_QP_EX_WITH_*
    void* user_context;
    transport::Ordering ordering;
  };

  static Qp* create(Context& owner, const Request& request);
  static void destroy(Qp& qp);
  static Qp& from(ibv_qp* qp) { return static_cast<Qp&>(*reinterpret_cast<ibv_qp_ex*>(qp)); }

  // The verbs operations.
  static int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) noexcept;
  static int post_receive(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** refused) noexcept;

  void modify(const transport::QpChange& change);
  transport::QpAttributes attributes();
  const Request& request() const { return request_; }
  EventDebt& async_events() { return async_events_; }

 private:
  Qp(Context& owner, const Request& request);
  void on_failure(const transport::QueuePair::Failure& failure);

  Context& owner_;
  Request request_;
  std::array<Dependents::Hold, 4> holds_;
  std::optional<Dependents::Hold> on_hint_;
  EventDebt async_events_;
  engine::Qp qp_;
};

}  // namespace mrc::api
