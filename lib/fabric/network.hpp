// A discrete-event model of a fabric's switches and links, which carries real frames. The switches
// store and forward, with no processing delay. They queue, mark, trim and drop frames, and the
// links suffer the scheduled faults.
//
// The model reads no clock: the caller runs each event when its time has come. The same model
// therefore serves the simulator and the live software switch.
#pragma once

#include <array>
#include <queue>
#include <vector>

#include "base/random.hpp"
#include "base/ring.hpp"
#include "fabric/forwarding.hpp"

namespace mrc::fabric {

class Network : NonMovable {
 public:
  // The callbacks through which the network reaches the hosts. Here and in Network, a `host` is one
  // port of a host, so it names the plane too.
  class Edge {
   public:
    // The callee takes ownership of the frame.
    virtual void on_arrival(Node host, const wire::Frame& frame, Instant now) = 0;
    virtual void on_link_change(Node /*host*/, bool /*up*/, Instant /*now*/) {}
    // This reports a frame that a down, silent or flapping link lost. The network releases the
    // frame after the call.
    virtual void on_lost_to_dead_link(const wire::Frame& /*frame*/, Instant /*now*/) {}

   protected:
    ~Edge() = default;
  };

  // The counters of one direction of a cable.
  struct Load {
    uint64_t bytes = 0;  // This includes the gaps between frames.
    // This counts the frames of over 200 bytes, which are taken to be writes.
    uint64_t data_packets = 0;
    // This counts the ECN marks.
    uint64_t marked = 0;
    uint64_t trimmed = 0;
    // These frames met this direction's full queue, or had no route at the far end.
    uint64_t dropped = 0;
    uint64_t lost = 0;  // These frames were lost to a fault.
  };

  // The network keeps references to `fabric`, `pool` and `edge`, and releases the frames that it
  // drops to `pool`. `seed` decides the random losses and ECN marks.
  Network(const Fabric& fabric, wire::FramePool& pool, Edge& edge, uint64_t seed);
  ~Network();
  // Returns the bytes that the links take while their queues are empty.
  static size_t memory_needed(const Topology& topology) {
    return 2 * topology.cables() * sizeof(Link);
  }

  // Sends a frame from a host's port, and takes ownership of the frame. The host's link queues any
  // number of frames, so the host must pace itself by idle_from().
  void inject(Node host, const wire::Frame& frame, Instant now);
  // Returns when the host's link finishes sending its current frame.
  Instant idle_from(Node host) const { return links_[link_of({{host, 0}, false})].idle_from; }
  // Returns the number of frames that are in queues or on cables.
  size_t frames_inside() const { return frames_inside_; }

  // Schedules a fault, whose times count from `origin`.
  void schedule(const Fault& fault, Instant origin);
  // Lifts from these cables every fault that has begun. Faults that begin later still happen. The
  // list has cable numbers in ascending order, as cables_named() returns them.
  void mend(const std::vector<size_t>& cables, Instant now);

  Instant next_event() const { return events_.empty() ? kNever : events_.top().time; }
  // Runs the earliest event. Call this only if next_event() is not kNever.
  void run_next_event();

  // `cable` is a number from Topology::number_of(), and `downwards` means towards the hosts.
  const Load& load(size_t cable, bool downwards) const {
    return links_[2 * cable + (downwards ? 1 : 0)].load;
  }

 private:
  // One direction of a cable, with the egress port that feeds it.
  struct Link {
    Node to;
    bool from_host;
    LinkCondition condition;
    // A kDrain event is pending, which will send the next queued frame.
    bool will_drain = false;
    Instant idle_from = kLongAgo;
    // Time is kept in whole nanoseconds, so this fraction is carried over to the next frame.
    double spare_nanoseconds = 0;
    std::array<uint32_t, 2> queued_bytes{};
    std::array<Ring<wire::Frame>, 2> queues;  // The control queue is first, then the data queue.
    Load load;
  };
  struct Event {
    enum class Kind : uint8_t { kArrival, kDrain, kFault };

    Instant time;
    // Events with the same time run in the order in which they were added.
    uint64_t order;
    wire::Frame frame;
    uint32_t subject;  // This is the index of a link, or of a fault for kFault.
    Kind kind;

    // The order is reversed, so that the priority queue yields the earliest event.
    bool operator<(const Event& other) const {
      return time != other.time ? time > other.time : order > other.order;
    }
  };
  struct ScheduledFault {
    Fault fault;
    Instant origin;  // The fault's times count from this instant.
    bool in_force = false;
  };

  uint32_t link_of(const Egress& egress) const {
    return static_cast<uint32_t>(2 * fabric_.topology.number_of(egress.cable) +
                                 (egress.downwards ? 1 : 0));
  }
  void add_event(Instant time, Event::Kind kind, uint32_t subject, const wire::Frame& frame = {});
  void discard(const wire::Frame& frame, uint64_t& counter);
  // Handles a frame at the far end of a link: loses it, delivers it to a host, or forwards it.
  void arrive(Link& link, const wire::Frame& frame, Instant now);
  // Here and in drain(), `number` is an index into `links_`.
  void enqueue(uint32_t number, wire::Frame frame, Instant now);
  void drain(uint32_t number, Instant now);
  // Starts or ends a scheduled fault, or one period of a flap.
  void toggle(uint32_t number, Instant now);
  // Recomputes the state of these cables from all the faults that are in force.
  void apply_faults(const std::vector<size_t>& cables, Instant now);

  const Fabric& fabric_;
  const transport::Settings classes_;  // Only the default DSCPs are read from these settings.
  wire::FramePool& pool_;
  Edge& edge_;
  Random random_;
  std::vector<Link> links_;
  std::priority_queue<Event> events_;
  uint64_t next_order_ = 0;
  size_t frames_inside_ = 0;
  std::vector<ScheduledFault> faults_;
};

}  // namespace mrc::fabric
