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
  kOvertaken,  // later packets of its plane arrived
  kTrimmed,
  kTrimmedLastHop,
  kTimeout,
  kUnrelated,  // to congestion and to its EV: the responder refused it, or its plane is dead
};

// How much a requester may send, and where. It takes each signal from the network to the narrowest
// thing that explains it: an EV, a plane, or the QP's window.
class PathControl {
 public:
  PathControl(EngineShared& shared, const path::EvProfile& profile, const path::PlaneHealth& health,
              uint32_t path_mtu);

  void apply(const congestion::CcSettings& settings) {
    window_.apply(settings);
    adapts_ = !settings.fixed;
  }
  uint64_t trims() const { return trims_; }
  uint64_t ecn_echoes() const { return ecn_echoes_; }

  const congestion::Nscc& window() const { return window_; }
  path::EvSet& evs() { return evs_; }
  const path::EvSet& evs() const { return evs_; }
  path::PlaneSet full_planes() const { return limits_.full(); }

  void on_sent(const SentPacket& packet) {
    window_.on_sent(packet.size);
    limits_.on_sent(packet.plane);
  }
  void on_delivered(const SentPacket& packet) {
    window_.on_delivered(packet.size);
    if (packet.state == SentPacket::State::kInFlight) on_left_network(packet);
  }
  void on_lost(const SentPacket& packet, LossCause cause, Instant now);
  // A SACK, after the deliveries that it shows. Its trigger is null where it is not known.
  void on_feedback(const SentPacket* trigger, wire::PathMark mark,
                   congestion::Nscc::Feedback feedback, Instant now);

  std::optional<path::EvSet::Probe> take_due_probe(Instant now);
  void on_probe_answered(uint16_t id, Instant now) {
    report(evs_.on_probe_answered(id, now), path::EvSet::probed_by(id));
  }

  // To be called after whatever may have condemned a plane, or cleared it.
  void report_planes() {
    if (health_.avoided() != reported_planes_) report_evs_of_planes();
  }

 private:
  [[gnu::noinline]] void report_evs_of_planes();
  void on_left_network(const SentPacket& packet) {
    window_.on_left_network(packet.size);
    limits_.on_left_network(packet.plane);
  }
  bool is_planes_own(path::Plane plane, Instant now);
  void report(path::EvSet::Change change, path::EvIndex ev);
  path::EvLoad& load_of(const SentPacket& packet) const;

  EngineShared& shared_;
  uint64_t trims_ = 0;
  uint64_t ecn_echoes_ = 0;
  const path::PlaneHealth& health_;
  congestion::Nscc window_;
  congestion::PlaneLimits limits_;
  path::EvSet evs_;
  bool adapts_;
  path::PlaneSet reported_planes_;  // as avoided
  Instant last_penalty_ = kLongAgo;
};

}  // namespace mrc::transport
