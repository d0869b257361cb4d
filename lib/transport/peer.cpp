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

Peer::Peer(Context& context, path::RemoteNode& node, const Identity& identity)
    : headers_(route_to(context.settings, identity)),
      context_(context),
      node_(node),
      identity_(identity),
      is_self_(identity.address == context.settings.address),
      data_class_(class_of_data(identity.dscp, context.settings.dscp_data)),
      resend_class_(class_of_data(identity.dscp, context.settings.dscp_resend)),
      evs_(context.evs, context.random),
      control_evs_(context.evs, context.random) {}

}  // namespace mrc::transport
