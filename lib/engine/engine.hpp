#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/exchange.hpp"
#include "engine/port.hpp"
#include "engine/timer_heap.hpp"
#include "transport/node_agent.hpp"
#include "transport/queue_pair.hpp"

namespace mrc::engine {

class Engine;

// A QP that an engine serves for as long as it lives.
class Qp : Pinned {
 public:
  Qp(Engine& engine, transport::QueuePair::Setup setup);
  ~Qp();

  const transport::QueuePair& protocol() const { return protocol_; }

  // As on transport::QueuePair. Nothing leaves before the next Engine::poll() or send_now().
  void modify(const transport::QpChange& change);
  int post_send(const ibv_send_wr& request, Instant now);
  int post_all(std::span<const ibv_send_wr> requests, Instant now);
  int post_receive(const ibv_recv_wr& request, Instant now);

 private:
  friend class Engine;
  friend class TimerHeap<Qp>;

  // Its own member, so that the number is given back if the QP cannot be built.
  struct Registration : Pinned {
    Registration(Engine& owner, Qp& qp);
    ~Registration();
    Engine& engine;
    uint32_t number;
  };

  Registration registration_;
  size_t timer_slot = TimerHeap<Qp>::kUnarmed;
  bool touched_ = false;
  bool ready_ = false;
  transport::QueuePair protocol_;
};

// The poll loop: moves frames between ports and QPs, a burst at a time, and runs the timers. It
// neither allocates nor reads a clock, so tests run it in virtual time.
class Engine : Pinned {
 public:
  // The most frames taken from one port, and sent by one QP, in a row.
  static constexpr size_t kReceiveBurst = 16;
  static constexpr size_t kSendBurst = 32;

  Engine(transport::Context& context, wire::FramePool& pool, std::vector<Port*> ports,
         Exchange& exchange, unsigned index);

  // Receives, answers, runs timers and sends. Returns whether any frame moved.
  bool poll(Instant now);
  // The two halves of poll().
  bool take_in(Instant now);
  bool send_now(Instant now);
  // As send_now(), but what has just been posted leaves ahead of any answers.
  bool send_posted(Instant now);
  // Whether QPs are queueing for a turn, and getting it.
  bool has_backlog() const { return any_ready() && !stalled_; }
  // When poll() has something to do, if nothing arrives before.
  Instant deadline() const;

  // Only the first engine has one.
  transport::NodeAgent& agent() { return *agent_; }
  const transport::Counters& counters() const { return context_.counters; }
  // As IdTable::each().
  template <typename Visit>
  bool each_qp(size_t first, size_t count, Visit visit) const {
    return qps_.each(first, count, [&](const Qp& qp) { visit(qp.protocol()); });
  }
  // Running QPs follow it from their next packet on.
  void set_policy(transport::Policy policy);
  size_t qp_count() const { return qps_.size(); }

 private:
  friend class BareLink;
  friend class Qp;

  path::PlaneSet links() const;
  void follow_links();
  size_t receive(Instant now);
  size_t receive_loopback(std::span<wire::Frame> frames);
  size_t receive_lent(Instant now);
  bool make_room_to_lend();
  bool lend(const wire::Frame& frame, path::Plane plane);
  void publish_lent();
  void dispatch(const wire::Frame& frame, path::Plane plane, Instant now);
  std::optional<transport::Drop> screen(const wire::Packet& packet, path::Plane plane) const;
  void touch(Qp& qp);
  void settle_touched();
  void schedule(Qp& qp);
  void queue_if_ready(Qp& qp);
  void run_timers(Instant now);
  bool serve_ready(Instant now);
  size_t serve(Ring<Qp*>& ready, path::PlaneSet queues, Instant now);
  bool any_ready() const { return !ready_.empty() || !ready_for_loopback_.empty(); }
  bool flush(Instant now);

  transport::Context& context_;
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
  transport::IdTable<Qp, 24> qps_;
  Ring<Qp*> touched_;  // their answers, timer and place in `ready_` may be out of date
  Ring<Qp*> ready_;    // they have something to send, and take turns
  Ring<Qp*> ready_for_loopback_;
  TimerHeap<Qp> timers_;
};

}  // namespace mrc::engine
