// The part of a requester that decides how much may be in flight, and on which paths.
//
// A loss or congestion signal can act at three levels. It may steer traffic off one EV (an entropy
// value, which selects a path). If only one plane (one of the parallel networks) is congested, the
// signal also lowers that plane's limit of packets in flight. Otherwise it goes to the QP's whole
// congestion window, which NSCC, MRC's network-signal congestion control, sizes.
#pragma once

#include <optional>

#include "congestion/nscc.hpp"
#include "congestion/plane_limits.hpp"
#include "link/engine_shared.hpp"
#include "path/ev_set.hpp"
#include "path/plane_health.hpp"
#include "transport/requester/scoreboard.hpp"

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
  // Neither congestion nor the EV is to blame: the responder refused the packet, or the plane is
  // dead.
  kUnrelated,
};

class PathControl {
 public:
  // `health` is the requester's judgement of which planes deliver. Its owner, Recovery, updates it.
  PathControl(EngineShared& shared, const path::EvProfile& profile, const path::PlaneHealth& health,
              uint32_t path_mtu);

  void apply(const congestion::CcSettings& settings) {
    window_.apply(settings);
    adapts_ = !settings.fixed;
  }
  // These two functions count the packets that were reported as trimmed, and as marked with ECN.
  uint64_t trims() const { return trims_; }
  uint64_t ecn_echoes() const { return ecn_echoes_; }

  const congestion::Nscc& window() const { return window_; }
  path::EvSet& evs() { return evs_; }
  const path::EvSet& evs() const { return evs_; }
  // Returns the planes that have reached their own limit of packets in flight.
  path::PlaneSet full_planes() const { return limits_.full(); }

  // Call this for each transmission, including resends.
  void on_sent(const SentPacket& packet) {
    window_.on_sent(packet.size);
    limits_.on_sent(packet.plane);
  }
  // Call this once for each packet, before the scoreboard marks the packet as delivered. The packet
  // may have been declared lost meanwhile.
  void on_delivered(const SentPacket& packet) {
    window_.on_delivered(packet.size);
    if (packet.state == SentPacket::State::kInFlight) on_left_network(packet);
  }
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

  // Tells controllers, through EngineShared::report_ev(), that the EVs of each newly avoided plane
  // are bad, and that the EVs of each plane that is back in use are good. Call this after any
  // change to the PlaneHealth.
  void report_planes() {
    if (health_.avoided() != reported_planes_) report_evs_of_planes();
  }

 private:
  [[gnu::noinline]] void report_evs_of_planes();
  // Stops counting the packet as in flight, whether it arrived or was lost.
  void on_left_network(const SentPacket& packet) {
    window_.on_left_network(packet.size);
    limits_.on_left_network(packet.plane);
  }
  // Offers a congestion signal to the plane's own limit of packets in flight. Returns true if that
  // limit took the signal, because only `plane` is congested. The QP's window must then not react.
  bool absorbed_by_plane_limit(path::Plane plane, Instant now);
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
  congestion::PlaneLimits limits_;
  path::EvSet evs_;
  // This is false if the settings fix the congestion window. The planes then get no limits either.
  bool adapts_;
  // These planes were avoided at the last report_planes().
  path::PlaneSet reported_planes_;
  // This is when a SACK last carried a window penalty, the sign of an overloaded responder.
  Instant last_penalty_ = kLongAgo;
};

}  // namespace mrc::transport
