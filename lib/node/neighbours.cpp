#include "node/neighbours.hpp"

#include <algorithm>
#include <utility>

namespace mrc::transport {
namespace {

using wire::NeighbourMessage;

constexpr Duration kFirstRepeat = 2ms;
constexpr Duration kSlowestRepeat = 500ms;
constexpr Duration kRefresh = 10s;
constexpr Duration kRetryWithoutRoom = 100us;
// A peer's first solicitations go out when they are due. Further ones leave each plane at most once
// in kRepeatGap, after a burst of kRepeatBurst.
constexpr unsigned kPromptSolicitations = 3;
constexpr Duration kRepeatGap = 1ms;
constexpr int kRepeatBurst = 16;

}  // namespace

Neighbours::Neighbours(EngineShared& shared) : shared_(shared) {
  const Settings& settings = shared.settings;
  for (path::Plane plane = 0; plane < settings.planes(); ++plane) {
    const auto& gateway = settings.port_addresses[plane].gateway;
    if (gateway && !settings.has_fixed_next_hop(plane))
      start(gateway_lookups_[plane], *gateway, plane);
  }
}

void Neighbours::add(Directory::Entry& entry) {
  const Settings& settings = shared_.settings;
  for (path::Plane plane = 0; plane < settings.planes(); ++plane) {
    if (gateways_[plane]) entry.node.set_next_hop(plane, *gateways_[plane]);
    if (!settings.has_fixed_next_hop(plane) && !settings.port_addresses[plane].gateway &&
        entry.address != settings.address)
      start(entry.lookups[plane], entry.address, plane);
  }
}

void Neighbours::start(Lookup& lookup, const wire::IpAddress& target, path::Plane plane) {
  lookup.target = &target;
  lookup.due = lookup.own_plane_heard = kLongAgo;
  lookup.unanswered = 0;
  schedules_[plane].queues[0].push(lookup, lookup.link);
}

// An answer to a late solicitation pays for two more. When a network comes back, its peers are
// therefore found at a rate that doubles with each round trip.
void Neighbours::on_answer(Lookup& lookup, path::Plane plane, Instant now) {
  Schedule& schedule = schedules_[plane];
  if (lookup.unanswered > kPromptSolicitations) schedule.next_repeat -= 2 * kRepeatGap;
  lookup.due = now + kRefresh;
  lookup.unanswered = 0;
  lookup.own_plane_heard = now;
  if (lookup.target != nullptr) schedule.queues[kAnswered].push(lookup, lookup.link);
}

wire::IpAddress Neighbours::own_address_for(const wire::IpAddress& gateway,
                                            path::Plane plane) const {
  const Settings& settings = shared_.settings;
  const auto& own = settings.port_addresses[plane].own;
  if (own && own->is_v4() == gateway.is_v4()) return *own;
  return gateway.is_v4() ? settings.address
                         : wire::link_local_address(settings.links[plane].source);
}

bool Neighbours::on_message(const NeighbourMessage& message, path::Plane plane, Instant now) {
  const Settings& settings = shared_.settings;
  if (message.vlan != settings.links[plane].vlan || settings.is_own_address(message.sender, plane))
    return false;
  const bool learned = message.kind != NeighbourMessage::Kind::kPing && learn(message, plane, now);
  // An answer may be meant for another process that shares the ports.
  if (message.kind == NeighbourMessage::Kind::kAdvertisement)
    return learned || (settings.sharing && settings.is_own_address(message.target, plane));
  if (!settings.is_own_address(message.target, plane)) return learned;
  if (message.kind == NeighbourMessage::Kind::kPing ? !settings.answers_for_host()
                                                    : !settings.answers_neighbours())
    return true;

  NeighbourMessage reply = message;
  if (message.kind == NeighbourMessage::Kind::kSolicitation) {
    reply.kind = NeighbourMessage::Kind::kAdvertisement;
    reply.plane = plane;
    std::swap(reply.sender, reply.target);
  }
  if (!send(reply, message.sender_mac, plane)) shared_.counters.drop(Drop::kNoTransmitRoom);
  return true;
}

bool Neighbours::learn(const NeighbourMessage& message, path::Plane plane, Instant now) {
  const Settings& settings = shared_.settings;
  if (settings.has_fixed_next_hop(plane)) return false;
  if (const auto& gateway = settings.port_addresses[plane].gateway) {
    if (message.sender != *gateway) return false;
    on_answer(gateway_lookups_[plane], plane, now);
    if (std::exchange(gateways_[plane], message.sender_mac) == message.sender_mac) return true;
    for (auto& [address, entry] : shared_.directory.entries()) {
      entry.node.set_next_hop(plane, message.sender_mac);
    }
    return true;
  }
  Directory::Entry* entry = shared_.directory.find(message.sender);
  if (entry == nullptr) return false;
  Lookup& lookup = entry->lookups[plane];
  if (message.plane.value_or(plane) == plane) {
    on_answer(lookup, plane, now);
  } else if (now - lookup.own_plane_heard <= 3 * kRefresh) {
    return true;
  }
  entry->node.set_next_hop(plane, message.sender_mac);
  return true;
}

// The cable may lead elsewhere now, so every next hop is resolved again. The switches may have
// forgotten this port's MAC address, so the port announces itself.
void Neighbours::on_link_up(path::Plane plane) {
  const Settings& settings = shared_.settings;
  if (settings.has_fixed_next_hop(plane)) return;
  for (unsigned index = 1; index <= kAnswered; ++index) {
    LinkedQueue<Lookup>& queue = schedules_[plane].queues[index];
    while (!queue.empty()) start(queue.front(), *queue.front().target, plane);
  }
  if (!settings.answers_neighbours()) return;

  NeighbourMessage announcement;
  announcement.kind = NeighbourMessage::Kind::kAdvertisement;
  announcement.sender = announcement.target = settings.address;
  announcement.plane = plane;
  send(announcement, wire::MacAddress::broadcast(), plane);
}

Instant Neighbours::run(Instant now) {
  Instant due = kNever;
  for (path::Plane plane = 0; plane < shared_.settings.planes(); ++plane) {
    if (!shared_.settings.has_fixed_next_hop(plane) && shared_.outbox.link_up(plane))
      due = std::min(due, run(plane, now));
  }
  return due;
}

// A lookup that is solicited moves to a later queue, except from kAnswered, which goes first.
Instant Neighbours::run(path::Plane plane, Instant now) {
  Schedule& schedule = schedules_[plane];
  Instant due = kNever;
  for (unsigned step = 0; step <= kAnswered; ++step) {
    const unsigned index = step == 0 ? kAnswered : step - 1;
    const bool is_limited = index >= kPromptSolicitations && index != kAnswered;
    for (LinkedQueue<Lookup>& queue = schedule.queues[index]; !queue.empty();) {
      const Instant next =
          std::max(queue.front().due, is_limited ? schedule.next_repeat : kLongAgo);
      if (next > now) {
        due = std::min(due, next);
        break;
      }
      if (!solicit(queue.front(), plane, now)) return now + kRetryWithoutRoom;
      if (is_limited) {
        schedule.next_repeat =
            std::max(schedule.next_repeat, now - kRepeatBurst * kRepeatGap) + kRepeatGap;
      }
    }
  }
  return due;
}

bool Neighbours::solicit(Lookup& lookup, path::Plane plane, Instant now) {
  NeighbourMessage solicitation;
  solicitation.sender = &lookup == &gateway_lookups_[plane] ? own_address_for(*lookup.target, plane)
                                                            : shared_.settings.address;
  solicitation.target = *lookup.target;
  solicitation.plane = plane;
  if (!send(solicitation, wire::MacAddress::broadcast(), plane)) return false;
  lookup.due = now + std::min(kFirstRepeat * (1 << lookup.unanswered), kSlowestRepeat);
  lookup.unanswered = std::min(lookup.unanswered + 1, kSlowest);
  schedules_[plane].queues[lookup.unanswered].push(lookup, lookup.link);
  return true;
}

// Sends only while the plane accepts data, so that a flood of pings leaves room for
// acknowledgements.
bool Neighbours::send(const NeighbourMessage& message, const wire::MacAddress& to,
                      path::Plane plane) {
  Outbox& outbox = shared_.outbox;
  uint8_t* buffer = outbox.open().contains(plane) ? outbox.buffer_for(plane) : nullptr;
  if (buffer == nullptr) return false;
  wire::Link link = shared_.settings.links[plane];
  link.destination = to;
  outbox.commit(plane, message.kind == NeighbourMessage::Kind::kPing
                           ? wire::write_ping_reply(buffer, link, message)
                           : wire::write_neighbour(buffer, link, message));
  return true;
}

}  // namespace mrc::transport
