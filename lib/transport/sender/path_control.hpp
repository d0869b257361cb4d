// The part of a stream's sender that decides how much may be in flight, and on which paths.
//
// A loss or congestion signal can act at three levels. It may steer traffic off one EV (an entropy
// value, which selects a path). If only one plane (one of the parallel networks) is congested, the
// signal also lowers that plane's limit of packets in flight. Otherwise it goes to the QP's whole
// congestion window, which NSCC, MRC's network-signal congestion control, sizes. Where even a
// window of one packet is too much, the Pacer takes over from NSCC.
#pragma once

#include <optional>

#include "congestion/nscc.hpp"
#include "congestion/pacer.hpp"
#include "link/engine_shared.hpp"
#include "path/ev_set.hpp"
#include "path/plane_health.hpp"
#include "transport/sender/plane_control.hpp"
#include "transport/sender/scoreboard.hpp"

namespace mrc::transport {

enum class LossCause : uint8_t {
  // Packets that were sent later on the same plane have arrived.
  kOvertaken,
  // A congested switch cut off the payload, and forwarded only the headers.
  kTrimmed,
  // The last switch trimmed the packet, so another path would not have helped.
  kTrimmedLastHop,
  // The QP's retry timer expired.
  kTimeout,
  // Neither congestion nor the EV is to blame: the responder refused the packet, the plane is now
  // avoided, or the SACKs that would tell the packet's fate keep getting lost.
  kUnrelated,
};

class PathControl {
 public:
  // `health` is the requester's judgement of which planes deliver. Its owner, Recovery, updates it.
  PathControl(EngineShared& shared, const path::EvProfile& profile, path::PlaneRecords& records,
              path::PlaneHealth& health, uint32_t path_mtu);

  void apply(const congestion::CcSettings& settings) {
    window_.apply(settings);
    adapts_ = !settings.fixed;
    if (!adapts_) pacer_ = {};
  }
  // These two functions count the packets that were reported as trimmed, and as marked with ECN.
  uint64_t trims() const { return trims_; }
  uint64_t ecn_echoes() const { return ecn_echoes_; }

  const congestion::Nscc& window() const { return window_; }
  path::EvSet& evs() { return evs_; }
  const path::EvSet& evs() const { return evs_; }
  PlaneControl& planes() { return planes_; }
  const PlaneControl& planes() const { return planes_; }
  const congestion::Pacer& pacer() const { return pacer_; }
  congestion::Pacer& pacer() { return pacer_; }
  // Returns whether the window and the pacer allow a full packet now.
  bool has_room() const { return window_.has_room() && !pacer_.is_waiting(); }

  // Call this for each transmission, including resends.
  void on_sent(path::Plane plane, uint16_t size, uint32_t packets = 1) {
    window_.on_sent(packets * size);
    planes_.on_sent(plane, packets);
  }
  // Call this once for each packet, before the scoreboard marks the packet as delivered. The packet
  // may have been declared lost meanwhile.
  void on_delivered(const SentPacket& packet) {
    window_.on_delivered(packet.size);
    planes_.on_delivered(packet);
    if (packet.state == SentPacket::State::kInFlight) on_left_network(packet);
  }
  // Acts like on_delivered() for packets in flight of `bytes` in all. The caller tells planes().
  void on_range_delivered(uint32_t bytes) {
    window_.on_delivered(bytes);
    window_.on_left_network(bytes);
  }
  // Call this beside on_delivered() if the packet arrived after later packets of its plane. An EV
  // that is late against its plane holds up the window as one that loses packets does, and is
  // treated alike.
  void on_overtaken(const SentPacket& packet, Instant now);
  // The packet must be in flight.
  void on_lost(const SentPacket& packet, LossCause cause, Instant now);
  // Takes the congestion signals of a SACK (selective acknowledgement). Call this after
  // on_delivered() for the SACK's packets. `trigger` is the packet that caused the SACK, or null if
  // that is unknown or a probe. `feedback.marked` is ignored, and is derived from `mark`.
  void on_feedback(const SentPacket* trigger, wire::PathMark mark,
                   congestion::Nscc::Feedback feedback, Instant now);

  // Returns the next probe to send on an EV that losses have taken out of use, or nothing if no
  // probe is due.
  std::optional<path::EvSet::Probe> take_due_probe(Instant now);
  void on_probe_answered(uint16_t id, Instant now) {
    report(evs_.on_probe_answered(id, now), path::EvSet::probed_by(id));
  }

  // Follows the planes that PlaneHealth has begun or ceased to avoid, and tells controllers that
  // their EVs are bad or good. Call this after any call that may change which planes are avoided.
  void follow_avoided_planes(Instant now) {
    if (health_.avoided() != avoided_planes_) on_avoided_planes_changed(now);
  }

 private:
  void on_avoided_planes_changed(Instant now);
  // Stops counting the packet as in flight, whether it arrived or was lost.
  void on_left_network(const SentPacket& packet) {
    window_.on_left_network(packet.size);
    planes_.on_left_network(packet.plane);
  }
  // Offers a congestion signal to the plane's own limit of packets in flight. Returns true if that
  // limit took the signal, because only `plane` is congested. The QP's window must then not react.
  bool absorbed_by_plane_limit(path::Plane plane, Instant now);
  // Takes the EV out of use until a probe has crossed it.
  void suspect_ev(const SentPacket& packet, Instant now);
  // Call this after NSCC has reacted to a packet that congestion trimmed or dropped.
  void pace_if_window_is_least(const SentPacket& packet, Instant now);
  // Counts a change in an EV's health, and tells controllers of an EV that was given up or taken
  // back.
  void report(path::EvSet::Change change, path::EvIndex ev);
  // Returns the traffic counters of the EV that the packet took.
  path::EvLoad& load_of(const SentPacket& packet) const;

  EngineShared& shared_;
  uint64_t trims_ = 0;
  uint64_t ecn_echoes_ = 0;
  const path::PlaneHealth& health_;
  congestion::Nscc window_;
  congestion::Pacer pacer_;
  PlaneControl planes_;
  path::EvSet evs_;
  // This is false if the settings fix the congestion window. Congestion then limits no plane
  // either, and causes no pacing.
  bool adapts_;
  // These planes were avoided at the last follow_avoided_planes().
  path::PlaneSet avoided_planes_;
  // This is the time of the last window penalty, trim at the last hop, or loss at the least window.
  Instant last_overload_ = kLongAgo;
};

}  // namespace mrc::transport
