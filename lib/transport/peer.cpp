#include "transport/peer.hpp"

namespace mrc::transport {
namespace {

wire::Route route_to(const Settings& settings, const Peer::Identity& peer) {
  wire::Route route;
  route.source = settings.address;
  route.destination = peer.address;
  route.encapsulation = settings.routing.encapsulation();
  route.carrier = route.segment =
      path::carrier_of_peer(settings.routing, settings.address, peer.address);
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

Peer::Peer(Context& context, path::RemoteNode& node, const Identity& identity)
    : headers_(route_to(context.settings, identity)),
      context_(context),
      node_(node),
      identity_(identity),
      is_self_(identity.address == context.settings.address),
      data_class_(class_of_data(identity.dscp, context.settings.dscp_data)),
      resend_class_(class_of_data(identity.dscp, context.settings.dscp_resend)),
      reach_(context.reach_of(identity.address)),
      evs_(profile(), context.random) {}

const path::Ev& Peer::way_back(path::Plane plane, wire::Entropy entropy) {
  const path::Routing& routing = context_.settings.routing;
  if (reach_ == path::Reach::kT0) return evs_.next_on(plane);
  const path::Uplinks uplinks = path::uplinks_in(entropy);
  if (uplinks.t1 >= routing.clos->t1s ||
      (reach_ == path::Reach::kT2 && uplinks.t2 >= routing.clos->t2s)) {
    return evs_.next_on(plane);
  }
  mirrored_.plane = plane;
  mirrored_.bits = path::planned_path(routing, reach_, plane, uplinks);
  return mirrored_;
}

}  // namespace mrc::transport
