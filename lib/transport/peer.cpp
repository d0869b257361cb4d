#include "transport/peer.hpp"

namespace mrc::transport {
namespace {

wire::Route route_to(const Settings& settings, const Peer::Identity& peer) {
  wire::Route route;
  route.source = settings.address;
  route.destination = peer.address;
  route.encapsulation = settings.routing.encapsulation();
  route.carrier = route.segment = path::carrier_of_peer(settings.routing, peer.address);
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

Peer::Peer(Context& context, const Identity& identity)
    : headers_(route_to(context.settings, identity)),
      context_(context),
      identity_(identity),
      is_self_(identity.address == context.settings.address),
      data_class_(class_of_data(identity.dscp, context.settings.dscp_data)),
      resend_class_(class_of_data(identity.dscp, context.settings.dscp_resend)),
      all_planes_(path::PlaneSet::first(context.settings.planes())),
      evs_(context.evs, context.random),
      control_evs_(context.evs, context.random) {
  for (path::Plane plane = 0; plane < context.settings.planes(); ++plane) {
    links_[plane] = context.settings.links[plane];
    learning_.set(plane, links_[plane].destination == wire::MacAddress::broadcast());
  }
}

path::PlaneSet Peer::linked_planes() const {
  path::PlaneSet linked;
  for (path::Plane plane = 0; plane < context_.settings.planes(); ++plane) {
    linked.set(plane, is_self_ || context_.outbox.link_up(plane));
  }
  return linked;
}

}  // namespace mrc::transport
