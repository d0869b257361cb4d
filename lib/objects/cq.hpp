// The verbs objects for a completion queue (CQ) and a completion channel. Polling an empty CQ also
// runs the engine (the packet-processing loop) of the CQ's QPs, on the caller's thread. If the QPs
// are on several engines, a poll runs in turn those that have little to do.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "objects/context.hpp"
#include "objects/cq_reader.hpp"
#include "objects/ev_event_queue.hpp"

namespace mrc::api {

class Cq;

// A channel queues the notifications of its CQs for ibv_get_cq_event.
//
// Here and in Cq, a member named on_X keeps the object X from being destroyed, and dependents_
// counts the objects that keep this object from being destroyed (see context.hpp).
class CompletionChannel : public ibv_comp_channel, NonMovable {
 public:
  explicit CompletionChannel(Context& owner);
  // Throws EBUSY while a CQ uses the channel.
  static void destroy(CompletionChannel& channel);
  // Returns null if `channel` is null. Throws if the channel belongs to another device.
  static CompletionChannel* from(ibv_comp_channel* channel);

  // Takes the next notification, and sets `cq` to its CQ. Blocks while there is no notification,
  // unless the program has made the channel's descriptor non-blocking. Returns 0, or -1 with errno
  // set. The call is a cancellation point.
  int next_event(Cq*& cq);

 private:
  friend class Cq;

  Dependents::Hold on_context_;
  Dependents dependents_;
  EventQueue<Cq*> events_;
};

// An ibv_cq_ex begins with the fields of an ibv_cq, so one object serves as both.
class Cq : public ibv_cq_ex, NonMovable {
 public:
  // These are the arguments of ibv_create_cq: cqe, cq_context, channel and comp_vector.
  struct Request {
    int64_t entries;
    void* user_context;
    CompletionChannel* channel;
    int64_t vector;
  };

  static Cq* create(Context& owner, const Request& request);
  // Throws EBUSY while a QP uses the CQ, or if the CQ's events stay unacknowledged for a few
  // seconds. The CQ then works as before.
  static void destroy(Cq& cq);
  static Cq& from(ibv_cq* cq) { return static_cast<Cq&>(*reinterpret_cast<ibv_cq_ex*>(cq)); }
  // Returns this object as an ibv_cq, which is the inverse of from().
  ibv_cq* plain() { return ibv_cq_ex_to_cq(this); }

  // These two implement ibv_poll_cq and ibv_req_notify_cq. On failure, poll() returns a negated
  // errno value, which is -EOVERFLOW once a CQ that has overrun is empty.
  static int poll(ibv_cq* cq, int capacity, ibv_wc* completions) noexcept;
  static int request_notification(ibv_cq* cq, int solicited_only) noexcept;

  // Grows the CQ to hold `entries` completions. A smaller number leaves the CQ as it is, but throws
  // EINVAL if the CQ now holds more completions than that.
  void resize(int64_t entries);
  // Records that a QP on the engine in `slot` completes into this CQ. The record outlasts the QP.
  // The caller holds the device's lock (the locks of all engines).
  //
  // `may_linger` lets a poll that completes a QP's last request run the engine a little longer, so
  // that the peer's reply is placed promptly for a program that next watches memory instead of
  // polling (see runtime/linger.hpp). Pass true for the send CQ of a QP from ibv_create_qp.
  void attach_engine(runtime::EngineSlot& slot, bool may_linger);

  // Makes the CQ deliver events about EVs (entropy values, which select paths) in place of
  // completions. Call this on a new CQ, which no QP can then use. `has_state` is false for a
  // program written for an mrc_ctl.h before version 1.0.1, whose mrc_ctl_ev_event lacks the `state`
  // field.
  void carry_ev_events(bool has_state);
  // Returns null unless carry_ev_events() has been called.
  EvEventQueue* ev_events() const { return ev_events_.get(); }

  Context& owner() const { return owner_; }
  // Returns the state of the extended polling calls, such as ibv_start_poll.
  CqReader& reader() { return reader_; }
  transport::CompletionQueue& queue() { return queue_; }
  Dependents& dependents() { return dependents_; }
  // These two count the unacknowledged events from ibv_get_cq_event and ibv_get_async_event.
  UnackedEvents& notifications() { return notifications_; }
  UnackedEvents& async_events() { return async_events_; }

 private:
  Cq(Context& owner, const Request& request);
  // Passes an overrun of queue_ to the context, and a completion notification to the channel.
  void on_event(transport::CompletionQueue::Event event);
  // These two do the work of poll(), for a CQ of one engine and for a CQ of several.
  transport::CompletionQueue::Polled poll_engine(runtime::EngineSlot& slot,
                                                 std::span<ibv_wc> completions);
  transport::CompletionQueue::Polled poll_engines(std::span<ibv_wc> completions);
  // Calls `visit` for the engines that feed the CQ, and for the first engine, which receives their
  // frames from ports that have no RSS.
  template <typename Visit>
  void each_engine(Visit visit);
  // Makes the background threads of those engines take over.
  void leave_to_background();
  void await_acknowledged() const;
  // While `destroying` is true, EV events are still queued, but notify nobody.
  void set_destroying(bool destroying);

  Context& owner_;
  Dependents::Hold on_context_;
  std::optional<Dependents::Hold> on_channel_;
  Dependents dependents_;
  UnackedEvents notifications_;
  UnackedEvents async_events_;
  CqReader reader_;
  // A poll runs this engine, which is the device's first until the CQ has a QP. The pointer is null
  // if the CQ's QPs are on several engines.
  std::atomic<runtime::EngineSlot*> polled_engine_;
  // Bit n is set if engine n has had one of the CQ's QPs.
  std::atomic<uint64_t> feeders_ = 0;
  std::atomic<bool> may_linger_ = false;
  bool destroying_ = false;
  // The lock of `polled_engine_` guards this.
  engine::CqSweep::Mark sweep_mark_ = 0;
  transport::CompletionQueue queue_;
  // This member comes last, so that its thread ends before the other members are destroyed.
  std::unique_ptr<EvEventQueue> ev_events_;
};

}  // namespace mrc::api
