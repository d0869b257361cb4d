// The engine is the software NIC's poll loop. An engine moves frames between its ports and its QPs,
// a burst at a time, and runs the QPs' timers. A device has one or more engines, and each QP
// belongs to one engine. Each port leads to one plane, which is one of the fabric's parallel
// networks.
//
// An engine has no thread and no lock: the caller supplies both. Polling neither allocates nor
// reads a clock, so tests run an engine in virtual time.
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

// A QueuePair together with its place in an engine's queues and timers. The engine serves the QP
// from construction to destruction.
class ScheduledQp : NonMovable {
 public:
  ScheduledQp(Engine& engine, transport::QueuePair::Setup setup);
  ~ScheduledQp();

  const transport::QueuePair& protocol() const { return protocol_; }

  // These functions act like those of transport::QueuePair, and also schedule the QP. No frame is
  // sent before the engine's next poll(), send_now() or send_posted().
  void modify(const transport::QpChange& change);
  int post_send(const ibv_send_wr& request, Instant now);
  int post_all(std::span<const ibv_send_wr> requests, Instant now);
  int post_receive(const ibv_recv_wr& request, Instant now);

 private:
  friend class Engine;
  friend class TimerHeap<ScheduledQp>;

  // Holds the QP number. As a separate member, it frees the number if QueuePair's constructor
  // throws.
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

class Engine : NonMovable {
 public:
  // In one turn, at most this many frames are received from a port, and sent by a QP.
  static constexpr size_t kReceiveBurst = 16;
  static constexpr size_t kSendBurst = 32;

  Engine(transport::EngineShared& shared, wire::FramePool& pool, std::vector<Port*> ports,
         Exchange& exchange, unsigned index);

  // Receives, runs timers, acknowledges and sends. Returns whether any frame moved.
  bool poll(Instant now);
  // These are the two halves of poll(). receive_and_run_timers() receives and runs timers.
  // send_now() sends the acknowledgements and then data.
  bool receive_and_run_timers(Instant now);
  bool send_now(Instant now);
  // Acts like send_now(), but sends newly posted requests ahead of the acknowledgements.
  bool send_posted(Instant now);
  // Returns whether QPs are waiting for a turn to send, unless the last pass could send nothing.
  bool has_pending_sends() const { return any_ready() && !stalled_; }
  // Returns when poll() will next have work, if no frame arrives before then.
  Instant deadline() const;

  // These are steps of poll(), for a caller that reads the ports itself. dispatch() handles one
  // received frame, which the caller then releases. flush() gives the outbox's frames to the ports.
  std::span<Port* const> ports() const { return ports_; }
  wire::FramePool& pool() const { return pool_; }
  void dispatch(const wire::Frame& frame, path::Plane plane, Instant now);
  bool flush(Instant now);

  // Only the first engine of a device has a NodeAgent.
  transport::NodeAgent& agent() { return *agent_; }
  const transport::Counters& counters() const { return shared_.counters; }
  // Visits the QPs in `count` slots of the QP table, from slot `first`. Returns whether more
  // follow.
  template <typename Visit>
  bool each_qp(size_t first, size_t count, Visit visit) const {
    return qps_.each(first, count, [&](const ScheduledQp& qp) { visit(qp.protocol()); });
  }
  // Running QPs follow the new policy from their next packet on.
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
  std::optional<transport::Drop> reason_to_drop(const wire::Packet& packet,
                                                path::Plane plane) const;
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
  // This engine is the device's only engine, so it never lends or borrows frames.
  bool is_only_engine_;
  bool lending_blocked_ = false;
  std::optional<transport::NodeAgent> agent_;
  // The last pass over the ready QPs sent nothing.
  bool stalled_ = false;
  Instant last_pass_ = kLongAgo;
  unsigned polls_without_timers_ = 0;
  transport::IdTable<ScheduledQp, 24> qps_;
  // These QPs have changed, so their acknowledgements, timers and places in `ready_` may be stale.
  Ring<ScheduledQp*> touched_;
  // These QPs have packets to send, and take turns.
  Ring<ScheduledQp*> ready_;
  Ring<ScheduledQp*> ready_for_loopback_;
  TimerHeap<ScheduledQp> timers_;
};

}  // namespace mrc::engine
