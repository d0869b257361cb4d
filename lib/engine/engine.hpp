#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/exchange.hpp"
#include "engine/port.hpp"
#include "engine/timer_heap.hpp"
#include "node/node_agent.hpp"
#include "transport/queue_pair.hpp"

namespace mrc::engine {

class Engine;

// A QP that an engine serves for as long as it lives.
class ScheduledQp : NonMovable {
 public:
  ScheduledQp(Engine& engine, transport::QueuePair::Setup setup);
  ~ScheduledQp();

  const transport::QueuePair& protocol() const { return protocol_; }

  // As on transport::QueuePair. Nothing leaves before the next Engine::poll() or send_now().
  void modify(const transport::QpChange& change);
  int post_send(const ibv_send_wr& request, Instant now);
  int post_all(std::span<const ibv_send_wr> requests, Instant now);
  int post_receive(const ibv_recv_wr& request, Instant now);

 private:
  friend class Engine;
  friend class TimerHeap<ScheduledQp>;

  // Its own member, so that the number is given back if the QP cannot be built.
  struct Registration : NonMovable {
    Registration(Engine& owner, ScheduledQp& qp);
    ~Registration();
    Engine& engine;
    uint32_t number;
  };

  Registration registration_;
  size_t timer_slot = TimerHeap<ScheduledQp>::kUnarmed;
  bool touched_ = false;
  bool ready_ = false;
  transport::QueuePair protocol_;
};

// The poll loop: moves frames between ports and QPs, a burst at a time, and runs the timers. It
// neither allocates nor reads a clock, so tests run it in virtual time.
class Engine : NonMovable {
 public:
  // The most frames taken from one port, and sent by one QP, in a row.
  static constexpr size_t kReceiveBurst = 16;
  static constexpr size_t kSendBurst = 32;

  Engine(transport::EngineShared& shared, wire::FramePool& pool, std::vector<Port*> ports,
         Exchange& exchange, unsigned index);

  // Receives, answers, runs timers and sends. Returns whether any frame moved.
  bool poll(Instant now);
  // The two halves of poll().
  bool take_in(Instant now);
  bool send_now(Instant now);
  // As send_now(), but what has just been posted leaves ahead of any answers.
  bool send_posted(Instant now);
  // Whether QPs are queueing for a turn, and getting it.
  bool has_pending_sends() const { return any_ready() && !stalled_; }
  // When poll() has something to do, if nothing arrives before.
  Instant deadline() const;

  // These are steps of poll(), for a caller that reads the ports itself. dispatch() handles one
  // received frame, which the caller then releases. flush() gives the outbox's frames to the ports.
  std::span<Port* const> ports() const { return ports_; }
  wire::FramePool& pool() const { return pool_; }
  void dispatch(const wire::Frame& frame, path::Plane plane, Instant now);
  bool flush(Instant now);

  // Only the first engine has one.
  transport::NodeAgent& agent() { return *agent_; }
  const transport::Counters& counters() const { return shared_.counters; }
  // As IdTable::each().
  template <typename Visit>
  bool each_qp(size_t first, size_t count, Visit visit) const {
    return qps_.each(first, count, [&](const ScheduledQp& qp) { visit(qp.protocol()); });
  }
  // Running QPs follow it from their next packet on.
  void set_policy(transport::Policy policy);
  size_t qp_count() const { return qps_.size(); }

 private:
  friend class ScheduledQp;

  path::PlaneSet links() const;
  void apply_link_changes();
  size_t receive(Instant now);
  size_t receive_loopback(std::span<wire::Frame> frames);
  size_t receive_lent(Instant now);
  bool make_room_to_lend();
  bool lend(const wire::Frame& frame, path::Plane plane);
  void publish_lent();
  std::optional<transport::Drop> screen(const wire::Packet& packet, path::Plane plane) const;
  void touch(ScheduledQp& qp);
  void settle_touched();
  void schedule(ScheduledQp& qp);
  void queue_if_ready(ScheduledQp& qp);
  void run_timers(Instant now);
  bool serve_ready(Instant now);
  size_t serve(Ring<ScheduledQp*>& ready, path::PlaneSet queues, Instant now);
  bool any_ready() const { return !ready_.empty() || !ready_for_loopback_.empty(); }

  transport::EngineShared& shared_;
  wire::FramePool& pool_;
  std::vector<Port*> ports_;
  Exchange& exchange_;
  unsigned index_;
  bool alone_;
  bool lending_blocked_ = false;
  std::optional<transport::NodeAgent> agent_;
  bool stalled_ = false;  // QPs are ready, but the last pass could send nothing
  Instant last_pass_ = kLongAgo;
  unsigned polls_without_timers_ = 0;
  transport::IdTable<ScheduledQp, 24> qps_;
  Ring<ScheduledQp*> touched_;  // their answers, timer and place in `ready_` may be out of date
  Ring<ScheduledQp*> ready_;    // they have something to send, and take turns
  Ring<ScheduledQp*> ready_for_loopback_;
  TimerHeap<ScheduledQp> timers_;
};

}  // namespace mrc::engine
