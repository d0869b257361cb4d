#include "link/peer.hpp"

#include <algorithm>
#include <utility>

namespace mrc::transport {
namespace {

wire::Route route_to(const Settings& settings, const Peer::Identity& peer) {
  wire::Route route;
  route.source = settings.address;
  route.destination = peer.address;
  if (peer.outer_headers) {
    route.encapsulation = peer.outer_headers->encapsulation;
    route.segments_left = peer.outer_headers->segments_left;
  } else {
    route.encapsulation = settings.routing.encapsulation();
    route.carrier = route.segment =
        path::carrier_of_peer(settings.routing, settings.address, peer.address);
  }
  if (peer.hop_limit != 0) route.hop_limit = peer.hop_limit;
  route.udp_port = settings.dialect.udp_port;
  route.p_key = settings.p_key;
  route.destination_qp = peer.qpn;
  return route;
}

wire::TrafficClass class_of_data(uint8_t asked_for, uint8_t otherwise) {
  return wire::TrafficClass::of(asked_for != 0 ? asked_for : otherwise, wire::Ecn::kCapable);
}

}  // namespace

Peer::Peer(EngineShared& shared, path::RemoteNode& node, const Identity& identity,
           std::shared_ptr<const EvPlan> plan)
    : headers_(route_to(shared.settings, identity)),
      shared_(shared),
      node_(node),
      identity_(identity),
      is_self_(identity.address == shared.settings.address && !identity.over_the_wire),
      data_class_(class_of_data(identity.dscp, shared.settings.dscp_data)),
      resend_class_(class_of_data(identity.dscp, shared.settings.dscp_resend)),
      reach_(shared.reach_of(identity.address)),
      plan_(std::move(plan)),
      evs_(profile(), shared.random) {}

void Peer::apply(std::shared_ptr<const EvPlan> plan) {
  plan_ = std::move(plan);
  evs_.apply(profile());
}

const path::Ev& Peer::reply_ev(path::Plane plane, wire::Entropy entropy) {
  const path::Ev* reverse = reverse_path(plane, entropy);
  const path::Ev& ev = reverse != nullptr ? *reverse : evs_.next_on(plane);
  const bool is_allowed =
      shared_.policy().denylist.empty() ? !ev.denied : paths(profile()).allows(ev);
  return is_allowed ? ev : next_allowed(plane, ev);
}

const path::Ev* Peer::reverse_path(path::Plane plane, wire::Entropy entropy) {
  if (reach_ == path::Reach::kT0 || identity_.outer_headers) return nullptr;
  const path::Routing& routing = shared_.settings.routing;
  const path::Uplinks uplinks = path::uplinks_in(entropy);
  if (uplinks.t1 >= routing.clos->t1s ||
      (reach_ == path::Reach::kT2 && uplinks.t2 >= routing.clos->t2s))
    return nullptr;
  reverse_ev_.plane = plane;
  reverse_ev_.bits = path::planned_path(routing, reach_, plane, uplinks);
  return &reverse_ev_;
}

// Searching a wholly denied plane would take long, so only a few EVs of each plane are tried.
[[gnu::noinline]] const path::Ev& Peer::next_allowed(path::Plane plane, const path::Ev& otherwise) {
  constexpr uint16_t kMostTries = 8;
  const path::PathsToPeer allowed = paths(profile());
  const path::PlaneSet planes = linked_planes() | path::PlaneSet::only(plane);
  for (path::Plane turn = 0; turn < profile().planes(); ++turn, plane = planes.after(plane)) {
    for (uint16_t tries = std::min(profile().per_plane(), kMostTries); tries > 0; --tries) {
      if (const path::Ev& ev = evs_.next_on(plane); allowed.allows(ev)) return ev;
    }
  }
  const auto evs = profile().all();
  const auto any = std::find_if(evs.begin(), evs.end(), [&](const path::Ev& ev) {
    return planes.contains(ev.plane) && !ev.denied;
  });
  return otherwise.denied && any != evs.end() ? *any : otherwise;
}

}  // namespace mrc::transport
