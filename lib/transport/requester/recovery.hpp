// The requester's loss detection. From the responder's SACKs (selective acknowledgements), Recovery
// works out which packets have arrived and which must be sent again.
//
// A packet is lost when a SACK shows it missing, although a packet sent later on the same plane
// (one of the parallel networks) has arrived. The later packet must be later by more than the
// reordering seen so far. Only send times are compared, so neither a slow plane nor a descheduled
// process looks like loss. If no later packet follows, a probe takes that role. Only probes can
// show that a retransmission was lost.
#pragma once

#include <array>
#include <optional>

#include "link/counters.hpp"
#include "path/plane_health.hpp"
#include "transport/requester/path_control.hpp"
#include "transport/requester/scoreboard.hpp"

namespace mrc::transport {

// The contents of a SACK, with packet numbers in place of PSNs.
struct DeliveryReport {
  // All packets before this number have arrived.
  PacketNumber cumulative_end;
  PacketNumber bitmap_base;
  uint64_t bitmap;
  uint16_t out_of_order_count;
  uint32_t received_units;
  // The trigger is the data packet that caused the SACK. A SACK for a probe has `probe_id` instead.
  std::optional<PacketNumber> trigger;
  bool trigger_was_resend;
  std::optional<uint16_t> probe_id;
  wire::PathMark mark;
  // This is the trigger's timestamp, plus the time that the responder held the trigger.
  uint16_t echo;
  // With these two fields, the responder shrinks the congestion window and restores it.
  uint8_t penalty;
  bool restore;
};

class Recovery : NonMovable {
 public:
  Recovery(EngineShared& shared, const path::EvProfile& profile, uint32_t path_mtu);

  const Scoreboard& packets() const { return packets_; }
  void reserve(size_t packets) { packets_.reserve(packets); }
  PathControl& path_control() { return path_control_; }
  const PathControl& path_control() const { return path_control_; }
  const congestion::Nscc& window() const { return path_control_.window(); }
  // If the packet that the responder expects next is lost, that packet is resent first, because a
  // responder that is short of resources may accept no other.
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

  // Returns true if the peer is making progress: new packets have arrived, or the peer has the
  // packet that it expects next and is waiting for its program to post a receive.
  bool on_report(const DeliveryReport& report, Instant now);
  void on_transport_ack(PacketNumber end, Instant now);
  void declare_lost(PacketNumber number, LossCause cause, Instant now);
  void declare_oldest_lost(Instant now);
  // Gives up on a lost packet whose buffer can no longer be read, by treating it as delivered.
  void abandon(PacketNumber number);

  // Checks the health of each plane whose probe is due, and returns the planes to probe now. The
  // packets in flight on a plane that is found dead are declared lost.
  path::PlaneSet take_due_probes(path::PlaneSet linked, Instant now);
  Instant next_probe() const;
  Duration longest_timeout() const { return health_.longest_timeout(); }

 private:
  // Collects, for each plane, the send time of the newest packet that one acknowledgement confirms.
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
  // At least this much reordering is tolerated, since two paths of a plane may differ by a full
  // queue.
  Duration least_allowance_;
  Scoreboard packets_;
  PacketNumber cumulative_end_ = 0;
  // Counts the delivered packets at or after `cumulative_end_`.
  int64_t delivered_beyond_ = 0;
  // This is the newest SACK's count of received bytes, in units of 256.
  uint32_t received_units_ = 0;
  // This is the longest time by which a packet was overtaken and still arrived.
  Duration reordering_{};
  path::PlaneSet urgent_probes_;
  // This plane was the last to be probed for comparison with a silent plane.
  path::Plane last_reference_plane_ = 0;
  path::PlaneHealth health_;
  PathControl path_control_;
};

}  // namespace mrc::transport
