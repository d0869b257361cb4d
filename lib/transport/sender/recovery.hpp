// A stream's loss detection. From the receiver's SACKs (selective acknowledgements), Recovery
// works out which packets have arrived and which must be sent again. Recovery itself sends nothing.
//
// A packet is lost when a SACK shows it missing, although a packet sent later on the same plane
// (one of the parallel networks) has arrived. The two send times must differ by more than an
// allowance, which grows with the reordering seen so far. Only send times are compared, so neither
// a slow plane nor a descheduled process looks like loss.
//
// If no later packet follows, the requester sends a probe, which has no data, draws a SACK and
// serves as the later packet. For a retransmission, only a probe can serve as the later packet, so
// SACKs for data alone cause at most one resend of a packet.
//
// A probe's answer may be many SACKs, of which a shallow queue drops the same ones every time. A
// packet is therefore also lost if two later probes are answered and no SACK has mentioned it.
#pragma once

#include <array>
#include <optional>

#include "link/counters.hpp"
#include "link/peer.hpp"
#include "path/plane_health.hpp"
#include "transport/sender/path_control.hpp"
#include "transport/sender/scoreboard.hpp"

namespace mrc::transport {

// The contents of a SACK, with packet numbers in place of PSNs.
struct DeliveryReport {
  // All packets before this number have arrived.
  PacketNumber cumulative_end;
  PacketNumber bitmap_base;
  // Bit n is set if packet `bitmap_base` + n has arrived.
  uint64_t bitmap;
  // The responder holds this many packets at or after `cumulative_end`.
  uint16_t out_of_order_count;
  // This is the responder's running count of received bytes, in units of 256 and modulo 2^24. It
  // shows which of two SACKs is newer.
  uint32_t received_units;
  // The trigger is the data packet that caused the SACK. A SACK for a probe has `probe_id` instead.
  std::optional<PacketNumber> trigger;
  // The copy of the trigger that arrived was a retransmission.
  bool trigger_was_resend;
  std::optional<uint16_t> probe_id;
  // kSkipOnce means that the trigger had an ECN mark, and kAlwaysSkip that the responder advises
  // giving up the trigger's path.
  wire::PathMark mark;
  // This is the trigger's timestamp plus the time that the responder held the trigger, in ticks of
  // 128 ns.
  uint16_t echo;
  // An overloaded responder shrinks the congestion window by `penalty` 128ths of the acknowledged
  // bytes, and may later undo its penalties with `restore`.
  uint8_t penalty;
  bool restore;
};

class Recovery : NonMovable {
 public:
  Recovery(EngineShared& shared, Peer& peer, uint32_t path_mtu);

  const Scoreboard& packets() const { return packets_; }
  // Makes room to track this many outstanding packets. on_sent() needs that room.
  void reserve(size_t packets) { packets_.reserve(packets); }
  PathControl& path_control() { return path_control_; }
  const PathControl& path_control() const { return path_control_; }
  // Returns the congestion window.
  const congestion::Nscc& window() const { return path_control_.window(); }
  // Returns the packet that was declared lost earliest, if any. But if the packet that the
  // responder expects next is lost, that packet goes first, because a responder that is short of
  // resources may accept no other.
  std::optional<PacketNumber> next_to_resend() const {
    const auto lost = packets_.oldest_lost();
    const bool first_is_lost = lost && packets_.holds(cumulative_end_) &&
                               packets_[cumulative_end_].state == SentPacket::State::kLost;
    return first_is_lost ? cumulative_end_ : lost;
  }
  // All packets before this number have arrived, although no transport ACK may cover them yet.
  PacketNumber cumulative_end() const { return cumulative_end_; }
  const path::PlaneHealth& health() const { return health_; }
  // Returns the planes that seem dead or useless, and so get only probes while any other plane has
  // a link.
  path::PlaneSet avoided_planes() const { return health_.avoided(); }
  // Returns whether every packet that was sent is known to have arrived.
  bool all_delivered() const { return cumulative_end_ + delivered_beyond_ == packets_.end(); }
  // Returns whether the responder has the packet that it expects next and has not acknowledged it,
  // which means that the packet's immediate is waiting for a receive.
  bool peer_awaits_receive() const {
    return packets_.holds(cumulative_end_) &&
           packets_[cumulative_end_].state == SentPacket::State::kDelivered;
  }

  // Records the next new packet. `message` is its message's index in the queue, and `size` is
  // what congestion control counts.
  void on_sent(uint64_t message, uint16_t size, uint16_t payload, const path::Ev& ev, Instant now) {
    path_control_.on_sent(ev.plane, size);
    packets_.add(message, size, payload, ev, now);
  }
  void on_sent(const SendRun& run, Instant now) {
    for (const SendRun::Share& share : run.used_shares())
      path_control_.on_sent(share.plane, run.nominal_size, share.count);
    packets_.add(run, now);
  }
  void on_resent(PacketNumber number, const path::Ev& ev, Instant now);
  // Returns the id that the probe must carry.
  uint16_t on_probe_sent(path::Plane plane, Instant now) {
    return health_.on_probe_sent(plane, now);
  }

  // Handles a SACK, which must show no packet as arrived that was never sent. Returns true if the
  // retry timer should restart: new packets have arrived, or the peer has the packet that it
  // expects next and is waiting for its program to post a receive.
  bool on_report(const DeliveryReport& report, Instant now);
  // Handles a cumulative ACK of all packets before `end`, and forgets those packets.
  void on_transport_ack(PacketNumber end, Instant now);
  // Marks a packet that packets() holds for retransmission. Does nothing unless the packet is in
  // flight.
  void declare_lost(PacketNumber number, LossCause cause, Instant now);
  // Handles a timeout, by declaring the oldest undelivered packet lost.
  void declare_oldest_lost(Instant now);
  // Gives up on a lost packet that cannot be resent because a request has a bad lkey, by treating
  // the packet as delivered. The caller must ensure that the packet's request does not complete
  // successfully.
  void abandon(PacketNumber number);

  // Has PlaneControl compare the planes, and declares lost the packets in flight on each plane that
  // it gives up. `linked` is the planes that could carry data.
  void review_planes(path::PlaneSet linked, Holdup holdup, Instant now);
  // Records that a packet drew a NACK, which shows that its plane works.
  void on_nack(const SentPacket& packet, Instant now) {
    health_.on_nack(packet.plane, packet.sent_at, now);
  }

  // Returns the planes to probe now. Call this at next_probe(), and on_probe_sent() for each plane
  // returned. A plane that has missed too many probes becomes avoided, and its packets in flight
  // are declared lost. `linked` is the planes that could carry data. While a plane is silent, one
  // of those is probed too, to tell a dead plane from a silent peer.
  path::PlaneSet take_due_probes(path::PlaneSet linked, Instant now);
  Instant next_probe() const;
  // Returns how long an answer may take on the slowest plane in use, judged by its round trips.
  Duration longest_timeout() const { return health_.longest_timeout(); }

 private:
  // Collects, for each plane, the send time of the newest packet that one acknowledgement confirms.
  struct Deliveries {
    path::PlaneSet planes;
    std::array<Instant, path::kMaxPlanes> newest;
    bool any = false;

    void add(path::Plane plane, Instant sent_at) {
      newest[plane] = planes.contains(plane) ? std::max(newest[plane], sent_at) : sent_at;
      planes.insert(plane);
    }
  };

  // These two functions mark one packet, or all packets before `end`, as delivered.
  void deliver(PacketNumber number, Instant now, Deliveries& deliveries);
  void deliver_through(PacketNumber end, Instant now, Deliveries& deliveries);
  void deliver_range(PacketNumber end, Deliveries& deliveries);
  // Tells `health_` which planes have just delivered packets.
  void credit_planes(const Deliveries& deliveries, Instant now);
  // Measures the round trip, and gives it and the SACK's congestion signals to `path_control_`.
  void pass_on_feedback(const DeliveryReport& report, Instant now);
  // Returns false if a later SACK has overtaken this one. Updates `received_units_`.
  bool is_newest(const DeliveryReport& report);
  void find_losses(const DeliveryReport& report, path::Plane plane, Instant now);
  // Returns by how much send time a packet may be overtaken before it counts as lost.
  Duration reordering_allowance() const;
  void note_reordering(const SentPacket& packet);
  Instant probe_due(path::Plane plane) const;
  // Declares lost every packet in flight on the plane, so that it is sent again on another.
  void evacuate(path::Plane plane, Instant now);

  // This is the number of planes.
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
  // These planes are probed at once, because a retransmission on them seems to be lost.
  path::PlaneSet urgent_probes_;
  // The planes take turns to be probed for comparison with a silent plane, and this plane was last.
  path::Plane last_reference_plane_ = 0;
  path::PlaneHealth health_;
  PathControl path_control_;
};

}  // namespace mrc::transport
