#include "node/neighbours.hpp"

#include <algorithm>
#include <utility>

namespace mrc::transport {
namespace {

using Message = wire::NeighbourMessage;

constexpr Duration kFirstRepeat = 2ms;
constexpr Duration kSlowestRepeat = 500ms;
constexpr Duration kRefresh = 10s;
constexpr Duration kRetryWithoutRoom = 100us;

// Records an answer, and returns whether to use its MAC address. An answer from the neighbour's
// port on another plane is used only if its port on this plane has long been silent.
bool note_answer(Lookup& lookup, bool from_own_plane, Instant now) {
  if (from_own_plane) lookup = {now + kRefresh, 0, now};
  return from_own_plane || now - lookup.own_plane_heard > 3 * kRefresh;
}

}  // namespace

bool Neighbours::is_ours(const wire::IpAddress& address, path::Plane plane) const {
  const Settings& settings = shared_.settings;
  return address == settings.address || address == settings.port_addresses[plane].own ||
         address == wire::link_local_address(settings.links[plane].source);
}

wire::IpAddress Neighbours::own_address_for(const wire::IpAddress& gateway,
                                            path::Plane plane) const {
  const Settings& settings = shared_.settings;
  const auto& own = settings.port_addresses[plane].own;
  if (own && own->is_v4() == gateway.is_v4()) return *own;
  return gateway.is_v4() ? settings.address
                         : wire::link_local_address(settings.links[plane].source);
}

bool Neighbours::on_message(const Message& message, path::Plane plane, Instant now) {
  if (message.vlan != shared_.settings.links[plane].vlan || is_ours(message.sender, plane))
    return false;
  const bool learned = message.kind != Message::Kind::kPing && learn(message, plane, now);
  if (message.kind == Message::Kind::kAdvertisement || !is_ours(message.target, plane))
    return learned;

  Message reply = message;
  if (message.kind == Message::Kind::kSolicitation) {
    reply.kind = Message::Kind::kAdvertisement;
    reply.plane = plane;
    std::swap(reply.sender, reply.target);
  }
  if (!send(reply, message.sender_mac, plane)) shared_.counters.drop(Drop::kNoTransmitRoom);
  return true;
}

bool Neighbours::learn(const Message& message, path::Plane plane, Instant now) {
  const Settings& settings = shared_.settings;
  if (settings.has_fixed_next_hop(plane)) return false;
  if (const auto& gateway = settings.port_addresses[plane].gateway) {
    if (message.sender != *gateway) return false;
    note_answer(gateway_lookups_[plane], true, now);
    if (std::exchange(gateways_[plane], message.sender_mac) == message.sender_mac) return true;
    for (auto& [address, entry] : shared_.directory.entries()) {
      entry.node.set_next_hop(plane, message.sender_mac);
    }
    return true;
  }
  Directory::Entry* entry = shared_.directory.find(message.sender);
  if (entry == nullptr) return false;
  if (note_answer(entry->lookups[plane], message.plane.value_or(plane) == plane, now)) {
    entry->node.set_next_hop(plane, message.sender_mac);
  }
  return true;
}

// The cable may lead elsewhere now, so every next hop is resolved again. The switches may have
// forgotten this port's MAC address, so the port announces itself.
void Neighbours::on_link_up(path::Plane plane) {
  const Settings& settings = shared_.settings;
  gateway_lookups_[plane] = {};
  for (auto& [address, entry] : shared_.directory.entries()) entry.lookups[plane] = {};
  if (settings.has_fixed_next_hop(plane)) return;

  Message announcement;
  announcement.kind = Message::Kind::kAdvertisement;
  announcement.sender = announcement.target = settings.address;
  announcement.plane = plane;
  send(announcement, wire::MacAddress::broadcast(), plane);
}

Instant Neighbours::run(Instant now) {
  const Settings& settings = shared_.settings;
  Instant due = kNever;
  for (path::Plane plane = 0; plane < settings.planes(); ++plane) {
    if (settings.has_fixed_next_hop(plane) || !shared_.outbox.link_up(plane)) continue;
    const auto& gateway = settings.port_addresses[plane].gateway;
    if (gateway) {
      due = std::min(due, solicit_if_due(gateway_lookups_[plane], own_address_for(*gateway, plane),
                                         *gateway, plane, now));
    }
    for (auto& [address, entry] : shared_.directory.entries()) {
      if (gateways_[plane]) entry.node.set_next_hop(plane, *gateways_[plane]);
      if (gateway || address == settings.address) continue;
      due = std::min(due,
                     solicit_if_due(entry.lookups[plane], settings.address, address, plane, now));
    }
  }
  return due;
}

Instant Neighbours::solicit_if_due(Lookup& lookup, const wire::IpAddress& sender,
                                   const wire::IpAddress& target, path::Plane plane, Instant now) {
  if (now < lookup.due) return lookup.due;
  Message solicitation;
  solicitation.sender = sender;
  solicitation.target = target;
  solicitation.plane = plane;
  if (!send(solicitation, wire::MacAddress::broadcast(), plane)) return now + kRetryWithoutRoom;
  return lookup.due = now + std::min(kFirstRepeat * (1 << std::min(lookup.unanswered++, 16U)),
                                     kSlowestRepeat);
}

// Sends only while the plane accepts data, so that a flood of pings leaves room for
// acknowledgements.
bool Neighbours::send(const Message& message, const wire::MacAddress& to, path::Plane plane) {
  Outbox& outbox = shared_.outbox;
  uint8_t* buffer = outbox.open().contains(plane) ? outbox.buffer_for(plane) : nullptr;
  if (buffer == nullptr) return false;
  wire::Link link = shared_.settings.links[plane];
  link.destination = to;
  outbox.commit(plane, message.kind == Message::Kind::kPing
                           ? wire::write_ping_reply(buffer, link, message)
                           : wire::write_neighbour(buffer, link, message));
  return true;
}

}  // namespace mrc::transport
