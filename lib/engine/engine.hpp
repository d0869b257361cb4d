// The engine is the software NIC's poll loop. An engine moves frames between its ports and its QPs,
// a burst at a time, and runs the QPs' timers. A device has one or more engines, and each QP
// belongs to one engine. Each port leads to one plane, which is one of the fabric's parallel
// networks.
//
// An engine has no thread and no lock: the caller supplies both. Polling reads no clock, so tests
// run an engine in virtual time. Polling allocates only in the callbacks that report an event or a
// failed QP, and to make room for responses while a QP is first being read.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/burst_merger.hpp"
#include "engine/cq_sweep.hpp"
#include "engine/exchange.hpp"
#include "engine/port.hpp"
#include "engine/receive_run.hpp"
#include "engine/scheduler.hpp"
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
  int post_list(const ibv_send_wr*& next, Instant now);
  int post_all(std::span<const ibv_send_wr> requests, Instant now);
  int post_receive(const ibv_recv_wr& request, Instant now);

 private:
  friend class Engine;
  friend class TimerHeap<ScheduledQp>;

  // Enters the QP in the engine's table, and holds the QP number that the table issues. As a
  // separate member, it frees the number even if QueuePair's constructor throws.
  struct Registration : NonMovable {
    Registration(Engine& owner, ScheduledQp& qp);
    ~Registration();
    Engine& engine;
    uint32_t number;
  };

  Registration registration_;
  // The TimerHeap keeps the QP's position here.
  size_t timer_slot = TimerHeap<ScheduledQp>::kUnarmed;
  // The QP is in the engine's `touched_` queue if this flag is set. Otherwise `link_` may hold the
  // QP in `blocked_`.
  bool touched_ = false;
  transport::QueueLink<ScheduledQp> link_;
  // The QP's turn in this pass found no path for its packets. That has been so since
  // `blocked_since_`, which is kNever if the QP's last turn sent packets.
  bool found_no_path_ = false;
  Instant blocked_since_ = kNever;
  transport::QueuePair protocol_;
  Scheduler::Member turns_{*this, protocol_};
};

class Engine : NonMovable {
 public:
  // One poll takes at most kReceiveBurst frames from each port, and a QP sends at most kSendBurst
  // packets before the next QP has its turn.
  static constexpr size_t kReceiveBurst = 16;
  static constexpr size_t kSendBurst = Scheduler::kTurn;

  // `ports` has one port for each plane. `exchange` carries frames between the device's engines,
  // among which this engine has the number `index`. The engine owns none of these objects. `pool`
  // must be the pool that the ports and the outbox in `shared` use.
  Engine(transport::EngineShared& shared, wire::FramePool& pool, std::vector<Port*> ports,
         Exchange& exchange, unsigned index);

  // Receives, runs timers, acknowledges and sends. Returns whether any frame moved.
  bool poll(Instant now);
  // poll() calls these two functions in turn. send_now() sends the acknowledgements and then data.
  // Like poll(), each returns whether any frame moved.
  bool receive_and_run_timers(Instant now);
  bool send_now(Instant now);
  // Acts like send_now(), but sends data ahead of the acknowledgements. Call this after a post, so
  // that the new request does not wait for them.
  bool send_posted(Instant now);
  // Returns whether QPs are waiting for a turn to send. If the last attempt sent nothing, as when
  // the ports are full, the result is false, so that the caller does not spin.
  bool has_pending_sends() const { return any_ready() && !stalled_; }
  // Returns when poll() will next have work, if no frame arrives before then. The time may already
  // have passed, and kNever means that no work is planned.
  Instant deadline() const;
  // Returns whether a thread that finds a CQ empty should call poll(). `mark` belongs to that CQ.
  bool should_poll(CqSweep::Mark& mark) { return sweep_.take_run(mark, shared_.counters); }

  // The next four functions serve a caller that reads the ports itself, in place of poll(). That
  // works only on a device with one engine, because dispatch() lends no frames. dispatch() handles
  // one received frame, which the caller then releases to pool(). flush() gives the outbox's frames
  // to the ports, and returns whether the ports took any.
  std::span<Port* const> ports() const { return ports_; }
  wire::FramePool& pool() const { return pool_; }
  void dispatch(const wire::Frame& frame, path::Plane plane, Instant now);
  bool flush(Instant now);

  // The NodeAgent does the work that belongs to no QP, such as neighbour discovery. Only the first
  // engine of a device has one, so do not call this on the others.
  transport::NodeAgent& agent() { return *agent_; }
  const transport::Counters& counters() const { return shared_.counters; }
  // Returns how many data packets the engine has sent and received.
  uint64_t data_packets() const { return shared_.counters.data_packets; }
  // Visits the QPs in `count` slots of the QP table, from slot `first`. A slot may be empty.
  // Returns whether more slots follow. A caller can thus release the engine's lock between pieces
  // of a long walk.
  template <typename Visit>
  bool each_qp(size_t first, size_t count, Visit visit) const {
    return qps_.each(first, count, [&](const ScheduledQp& qp) { visit(qp.protocol()); });
  }
  // Call this after receives are posted to an SRQ of this engine's QPs. A QP that was waiting for
  // one completes its write, and acknowledges it with the next frames.
  void on_receives_posted(transport::PostedReceives& shared, Instant now);
  // Installs a controller's profiles and denials. Running QPs follow them from their next packet
  // on.
  void set_policy(transport::Policy policy);
  size_t qp_count() const { return qps_.size(); }
  // Makes the numbers of later QPs depend on `key`, and not on the engine's seed.
  void set_qp_number_key(const transport::IdKey& key) { qps_.set_key(key); }
  // Gives the engine the port to the other processes that share the device's address.
  void set_local_port(Port* port) { local_port_ = port; }

 private:
  friend class ScheduledQp;

  // Returns the enabled planes whose link is up, plus the loopback queue, which is never down.
  path::PlaneSet links() const;
  // Tells the outbox and the NodeAgent about the ports that have gone up or down.
  void apply_link_changes();
  // Does the work of send_now(), if there is any.
  bool send_all(Instant now);
  // Sends the acknowledgements that the touched QPs owe. Returns whether any frame left.
  bool send_acks(Instant now);
  // Handles a burst from each port and from the loopback queue. Returns the longest burst's size.
  size_t receive(Instant now);
  // Moves the frames that this engine sent to its own device into `frames`, and returns how many.
  size_t receive_loopback(std::span<wire::Frame> frames);
  // Acts like receive_loopback(), and also takes the frames of the host's other processes.
  size_t receive_local(std::span<wire::Frame> frames, Instant now);
  // Sends the frames in the loopback queue that are for those processes. Returns whether any were.
  bool send_local(Instant now);
  // A frame that arrives at the wrong engine is lent to the engine that owns its QP. receive_lent()
  // handles the frames that other engines lent to this one, and returns the longest burst's size.
  size_t receive_lent(Instant now);
  // Takes back the lent frames that have been read. Returns false if a ring lacks room for a burst.
  bool make_room_to_lend();
  // Returns false, and lends nothing, if the frame belongs to this engine.
  bool lend(const wire::Frame& frame, path::Plane plane);
  // Makes the lent frames visible to their engines, and wakes those engines.
  void publish_lent();
  // Acts like dispatch(), and offers the packet as the start of a run.
  void take_in(const wire::Frame& frame, path::Plane plane, Instant now);
  // Handles a frame that the plane's predictor does not know.
  void parse_and_dispatch(const wire::Frame& frame, path::Plane plane, Instant now);
  // Returns why a packet is not for this device. A predicted packet has passed these checks.
  std::optional<transport::Drop> reason_to_drop(const wire::Packet& packet,
                                                path::Plane plane) const;
  // Checks the iCRC and the BTH, and passes the packet to its QP. Returns that QP, if any.
  ScheduledQp* deliver(const wire::Packet& packet, path::Plane plane, Instant now);
  // Notes that the QP has changed. The next attempt to send then sends the QP's acknowledgements,
  // and ends with settle_touched(), which arms each such QP's timer and queues its next turn.
  void touch(ScheduledQp& qp);
  void settle_touched(Instant now);
  void run_timers(Instant now);
  // Calls serve() for each scheduler, and returns whether any packet was put in the outbox.
  bool serve_ready(Instant now);
  // Gives turns, for about one burst, while any of the outbox's `queues` accepts data. Returns the
  // number of packets.
  size_t serve(Scheduler& scheduler, path::PlaneSet queues, Instant now);
  // Judges a QP that sent nothing in its turn, although some of `queues` accepted data.
  bool lacks_path(const transport::QueuePair& qp, path::PlaneSet queues) const;
  bool any_ready() const {
    return scheduler_.any_ready() || loopback_scheduler_.any_ready() ||
           datagram_scheduler_.any_ready();
  }
  Scheduler& scheduler_of(const transport::QueuePair& qp);

  transport::EngineShared& shared_;
  wire::FramePool& pool_;
  std::vector<Port*> ports_;
  Port* local_port_ = nullptr;
  Exchange& exchange_;
  unsigned index_;
  // This engine is the device's only engine, so it never lends or borrows frames.
  bool is_only_engine_;
  // This engine has stopped receiving, because its ring to another engine is nearly full.
  bool lending_blocked_ = false;
  std::optional<transport::NodeAgent> agent_;
  // The last pass over the ready QPs sent nothing.
  bool stalled_ = false;
  // This is the time of the last attempt to send, from which deadline() times a retry.
  Instant last_pass_ = kLongAgo;
  // This port went first in the last flush() that had several ports to serve.
  path::Plane first_flushed_ = 0;
  // Counts the successive bursts that put off the timers because frames were backed up.
  unsigned bursts_without_timers_ = 0;
  transport::IdTable<ScheduledQp, 24> qps_;
  // These QPs have changed, so their acknowledgements, timers and turns may be out of date.
  transport::LinkedQueue<ScheduledQp> touched_;
  // These QPs have packets but no path, as when no next hop is resolved. They get no turns until a
  // link changes, a packet arrives or their timer runs.
  transport::LinkedQueue<ScheduledQp> blocked_;
  // QPs whose peer is on this device have their own scheduler, so that full ports do not hold them
  // up. So have UD QPs, which may send to the ports and to this device.
  Scheduler scheduler_;
  Scheduler loopback_scheduler_;
  Scheduler datagram_scheduler_;
  TimerHeap<ScheduledQp> timers_;
  CqSweep sweep_;
  BurstMerger::Predictors predictors_;
  BurstMerger merger_{predictors_};
  ReceiveRun run_{shared_};
  // The check of a frame's iCRC prefetches this frame. The address is never dereferenced.
  const uint8_t* next_frame_ = nullptr;
  // If the pool receives in place, a frame is copied here before it is parsed.
  std::vector<uint8_t> private_frame_;
};

}  // namespace mrc::engine
