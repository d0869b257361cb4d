#pragma once

#include <array>
#include <optional>

#include "link/counters.hpp"
#include "path/plane_health.hpp"
#include "transport/requester/path_control.hpp"
#include "transport/requester/scoreboard.hpp"

namespace mrc::transport {

// A SACK in packet numbers.
struct DeliveryReport {
  PacketNumber cumulative_end;  // all before it have arrived
  PacketNumber bitmap_base;
  uint64_t bitmap;
  uint16_t out_of_order_count;
  uint32_t received_units;
  std::optional<PacketNumber> trigger;
  bool trigger_was_resend;
  std::optional<uint16_t> probe_id;
  wire::PathMark mark;
  uint16_t echo;
  uint8_t penalty;
  bool restore;
};

// Works out from the responder's reports which packets have arrived and which are lost.
//
// A packet is lost when a SACK shows it missing although something sent later on the same plane
// has arrived, later by more than the reordering seen so far. Only sending times are compared, so
// neither a slow plane nor a descheduled process looks like loss. Where no later packet comes, a
// probe stands in for one; a resend is judged by probes alone.
class Recovery : NonMovable {
 public:
  Recovery(EngineShared& shared, const path::EvProfile& profile, uint32_t path_mtu);

  const Scoreboard& packets() const { return packets_; }
  void reserve(size_t packets) { packets_.reserve(packets); }
  PathControl& path_control() { return path_control_; }
  const PathControl& path_control() const { return path_control_; }
  const congestion::Nscc& window() const { return path_control_.window(); }
  // The first missing packet goes before all others: a responder short of room takes no other.
  std::optional<PacketNumber> next_to_resend() const {
    const auto lost = packets_.oldest_lost();
    const bool first_is_lost = lost && packets_.holds(cumulative_end_) &&
                               packets_[cumulative_end_].state == SentPacket::State::kLost;
    return first_is_lost ? cumulative_end_ : lost;
  }
  PacketNumber cumulative_end() const { return cumulative_end_; }
  const path::PlaneHealth& health() const { return health_; }
  path::PlaneSet avoided_planes() const { return health_.avoided(); }
  bool all_delivered() const { return cumulative_end_ + delivered_beyond_ == packets_.end(); }

  void on_sent(uint64_t request, uint16_t size, const path::Ev& ev, Instant now) {
    packets_.add(request, size, ev, now);
    path_control_.on_sent(packets_[packets_.end() - 1]);
  }
  void on_resent(PacketNumber number, const path::Ev& ev, Instant now);
  uint16_t on_probe_sent(path::Plane plane, Instant now) {
    return health_.on_probe_sent(plane, now);
  }

  // Returns true if the peer is getting on: new packets arrived, or it holds all it needs and
  // waits for its application.
  bool on_report(const DeliveryReport& report, Instant now);
  void on_transport_ack(PacketNumber end, Instant now);
  void declare_lost(PacketNumber number, LossCause cause, Instant now);
  void declare_oldest_lost(Instant now);
  // Stops caring for a lost packet that can no longer be sent.
  void abandon(PacketNumber number);

  // Judges the planes whose time has come, and returns those to probe now.
  path::PlaneSet take_due_probes(path::PlaneSet linked, Instant now);
  Instant next_probe() const;
  Duration longest_timeout() const { return health_.longest_timeout(); }

 private:
  // For each plane, when the newest packet that one report confirms was sent.
  struct Deliveries {
    path::PlaneSet planes;
    std::array<Instant, path::kMaxPlanes> newest;
    bool any = false;
  };

  void deliver(PacketNumber number, Instant now, Deliveries& deliveries);
  void deliver_through(PacketNumber end, Instant now, Deliveries& deliveries);
  void credit_planes(const Deliveries& deliveries, Instant now);
  void pass_on_feedback(const DeliveryReport& report, Instant now);
  bool is_newest(const DeliveryReport& report);
  void find_losses(const DeliveryReport& report, path::Plane plane, Instant now);
  Duration reordering_allowance() const;
  void note_reordering(const SentPacket& packet);
  Instant probe_due(path::Plane plane) const;

  path::Plane planes_;
  Counters& counters_;
  Duration least_allowance_;  // for reordering: paths of a plane may differ by a full queue
  Scoreboard packets_;
  PacketNumber cumulative_end_ = 0;
  int64_t delivered_beyond_ = 0;  // at or after cumulative_end_
  uint32_t received_units_ = 0;   // of the newest SACK
  Duration reordering_{};         // the most by which a packet was overtaken and still arrived
  path::PlaneSet urgent_probes_;
  path::Plane last_witness_ = 0;
  path::PlaneHealth health_;
  PathControl path_control_;
};

}  // namespace mrc::transport
