#include "serve/frame_rules.hpp"

#include "wire/neighbour.hpp"

namespace mrc::serve {

using transport::Sharing;

// Only a datagram names its sender's QP, to which the receiver may reply.
bool FrameRules::is_from(const wire::Packet& packet, unsigned range) const {
  return packet.trim == wire::Trim::kNone && packet.is_from(settings_.address) &&
         (packet.outer == nullptr || packet.outer->source == settings_.address) &&
         (wire::operation_of(packet.bth->opcode) != wire::Operation::kDatagram ||
          Sharing::range_of(packet.control<wire::Deth>().source_qp.get()) == range);
}

bool FrameRules::may_send(std::span<const uint8_t> frame, path::Plane plane, unsigned range) {
  const wire::Link& link = settings_.links[plane];
  const size_t header = sizeof(wire::EthernetHeader) + (link.vlan != 0 ? sizeof(wire::VlanTag) : 0);
  if (frame.size() < header || frame.size() - header > settings_.port_mtu ||
      reinterpret_cast<const wire::EthernetHeader*>(frame.data())->source != link.source)
    return false;
  wire::Packet packet;
  if (wire::parse(frame, settings_.dialect, packet) != wire::ParseResult::kOk)
    return may_solicit(frame, plane);
  return is_from(packet, range) && (packet.vlan != nullptr ? packet.vlan->id() : 0) == link.vlan &&
         (packet.bth->destination_qp.get() != wire::kEndpointQpn || may_ask(packet, range));
}

bool FrameRules::may_ask(const wire::Packet& packet, unsigned range) {
  if (packet.bth->opcode != wire::Opcode::kEndpointRequest) return false;
  const auto& erth = packet.control<wire::Erth>();
  const auto claimed = path::PlaneSet::of_mask(erth.port_status.get() >> settings_.first_port_bit);
  if (erth.operation() == wire::EndpointOperation::kPortStatus)
    return (working_ports_.load() - claimed).empty();
  (packet.destination() == settings_.address ? loop_prober_
                                             : asker_of_[packet.bth->psn().value() & 0xFFFF]) =
      range;
  return true;
}

bool FrameRules::may_solicit(std::span<const uint8_t> frame, path::Plane plane) const {
  const auto message = wire::parse_neighbour(frame);
  return message && message->kind == wire::NeighbourMessage::Kind::kSolicitation &&
         message->sender_mac == settings_.links[plane].source &&
         message->vlan == settings_.links[plane].vlan &&
         settings_.is_own_address(message->sender, plane);
}

ClientSet FrameRules::local_receiver(std::span<const uint8_t> frame, unsigned range) const {
  wire::Packet packet;
  if (wire::parse(frame, settings_.dialect, packet) != wire::ParseResult::kOk ||
      !is_from(packet, range) || packet.bth->destination_qp.get() == wire::kEndpointQpn)
    return 0;
  return ring::only(Sharing::range_of(packet.bth->destination_qp.get()));
}

FrameRules::Receivers FrameRules::receivers(std::span<const uint8_t> frame) const {
  wire::Packet packet;
  if (wire::parse(frame, settings_.dialect, packet) == wire::ParseResult::kOk) {
    const uint32_t qpn = packet.bth->destination_qp.get();
    if (packet.destination() != settings_.address) return {};
    if (qpn == wire::kEndpointQpn) return endpoint_receivers(packet);
    return {ring::only(Sharing::range_of(qpn))};
  }
  // Each client finds its own next hops.
  const auto message = wire::parse_neighbour(frame);
  if (!message) return {};
  const bool is_answer = message->kind == wire::NeighbourMessage::Kind::kAdvertisement;
  return {is_answer ? ~ClientSet{0} : 0, true};
}

FrameRules::Receivers FrameRules::endpoint_receivers(const wire::Packet& packet) const {
  if (packet.trim != wire::Trim::kNone) return {};
  if (packet.bth->opcode == wire::Opcode::kEndpointResponse) {
    const uint32_t id = packet.bth->psn().value() & 0xFFFF;
    return {ring::only(asker_of_[id])};
  }
  if (packet.bth->opcode != wire::Opcode::kEndpointRequest) return {};
  if (packet.is_from(settings_.address)) return {ring::only(loop_prober_)};
  const bool is_status =
      packet.control<wire::Erth>().operation() == wire::EndpointOperation::kPortStatus;
  return {is_status ? ~ClientSet{0} : 0, true};
}

}  // namespace mrc::serve
