// The switches and links of a RoCEv2 fabric, as a discrete-event model. A switch has one shared
// buffer, marks ECN at its egress queues, and sends PFC pauses from its ingress ports. Packets are
// descriptions and carry no bytes. All times count from the start of the run.
#pragma once

#include <optional>
#include <queue>
#include <vector>

#include "base/random.hpp"
#include "base/ring.hpp"
#include "fabric/network.hpp"
#include "sim/roce/routes.hpp"
#include "sim/scenario.hpp"

namespace mrc::sim::roce {

constexpr Duration kNoEvent = Duration::max();
// Ethernet, IPv6, UDP, the BTH and the iCRC take these bytes, with the gap between frames.
constexpr uint32_t kOverhead = 14 + 40 + 8 + 12 + 4 + fabric::kFrameGap;

struct Packet {
  enum class Kind : uint8_t { kData, kAck, kNak, kCnp };

  // The AETH of an acknowledgement has 4 bytes, and a CNP has 16 reserved ones.
  uint32_t wire_size() const {
    return kOverhead + (kind == Kind::kData ? payload : kind == Kind::kCnp ? 16 : 4);
  }

  // PSNs do not wrap here. In an ACK or a NAK, this is the PSN that the responder expects.
  uint64_t psn = 0;
  uint32_t qp = 0;
  uint32_t route = 0;
  // This is the number of the flow's write to which the payload belongs.
  uint32_t write = 0;
  uint16_t payload = 0;
  Kind kind = Kind::kData;
  // The packet is on the route's link with this index, or is queued for it.
  uint8_t hop = 0;
  bool wants_ack = false;
  bool is_marked = false;
};

class Switches : NonMovable {
 public:
  class Nics {
   public:
    // The host's link is free and not paused, so it takes the next data packet, if there is one.
    virtual std::optional<Packet> pull(uint32_t host, Duration now) = 0;
    virtual void on_arrival(const Packet& packet, Duration now) = 0;

   protected:
    ~Nics() = default;
  };

  struct Counters {
    fabric::Network::Load load;
    // The far end has paused this link so many times, and for so long.
    uint64_t pauses = 0;
    Duration paused{};
    // A packet crossed the link while it had a fault.
    bool met_fault = false;
  };

  // The scenario's fabric must have one plane.
  Switches(const Scenario& scenario, Routes& routes, Nics& nics);

  // Acknowledgements and CNPs have a priority of their own, which is never paused.
  void send_control(const Packet& packet, Duration now) { enqueue(packet, now); }
  // Has Nics::pull() called for the host, once `time` has come and its link allows.
  void request_pull(uint32_t host, Duration time) { schedule_drain(2 * host, time); }

  Duration next_event() const { return events_.empty() ? kNoEvent : events_.top().time; }
  void run_next_event();
  // A pause that is in force counts until `now`.
  const Counters& counters(size_t link, Duration now);

 private:
  // One direction of a cable, with the egress port that feeds it and the ingress port that it
  // feeds.
  struct Link {
    // A host has no buffer, and this is then kHost.
    uint32_t far_buffer;
    bool from_host;
    Duration delay;
    double bits_per_second;
    fabric::LinkCondition condition;
    bool has_fault = false;

    Ring<Packet> control;
    Ring<Packet> data;
    uint64_t data_bytes = 0;
    Duration idle_from{};
    // Time is kept in whole nanoseconds, so this fraction is carried over to the next frame.
    double spare_nanoseconds = 0;
    // Drain events for any other time are stale.
    Duration drain_at = kNoEvent;
    std::optional<Duration> paused_since;

    // The far switch holds these bytes from this link, in its shared buffer and in the headroom.
    uint64_t shared_bytes = 0;
    uint64_t headroom_bytes = 0;
    // The far switch has sent XOFF, and not yet XON.
    bool is_pausing = false;
    Counters counters;
  };
  struct Event {
    enum class Kind : uint8_t { kArrival, kDrain, kXoff, kXon, kFault, kConvergence };

    Duration time;
    // Events with the same time run in the order in which they were added.
    uint64_t order;
    Packet packet;
    // This is the index of a fault for the last two kinds, and otherwise of a link.
    uint32_t subject;
    Kind kind;

    bool operator<(const Event& other) const {
      return time != other.time ? time > other.time : order > other.order;
    }
  };
  static constexpr uint32_t kHost = UINT32_MAX;

  void add_event(Duration time, Event::Kind kind, uint32_t subject, const Packet& packet = {});
  void schedule_drain(uint32_t number, Duration time);
  void arrive(uint32_t number, Packet packet, Duration now);
  void enqueue(const Packet& packet, Duration now);
  void drain(uint32_t number, Duration now);
  std::optional<Packet> dequeue(uint32_t number, Duration now);
  // These two charge a data packet to the buffer at the far end of a link, and release it again.
  // admit() returns false if there is no room.
  bool admit(uint32_t number, const Packet& packet, Duration now);
  void release(uint32_t number, const Packet& packet, Duration now);
  double free_bytes(const Link& ingress) const;
  void apply_faults(const std::vector<size_t>& cables, Duration now);

  const Scenario& scenario_;
  Routes& routes_;
  Nics& nics_;
  Random random_;
  std::vector<Link> links_;
  // Each switch's shared buffer holds this many bytes.
  std::vector<uint64_t> buffered_;
  std::priority_queue<Event> events_;
  uint64_t next_order_ = 0;
};

}  // namespace mrc::sim::roce
