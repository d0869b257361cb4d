// The device's ARP and IPv6 neighbour discovery. On each plane (each port), this class resolves the
// next hop to every node in the directory, which is the table of the device's peers. The next hop
// is the port's gateway if one is configured, and otherwise the peer itself. Nothing is resolved on
// a plane whose next hop the settings fix. The class also answers solicitations and pings for the
// device's own addresses.
//
// A next hop never expires, and is only replaced by a newer answer. A neighbour's silence therefore
// never takes a plane out of use: each QP judges a plane by whether its own packets arrive.
//
// Peers that stay silent are asked again at a limited rate in all, so that thousands of them cost
// no more than a few hundred do. Those that have been asked least often go first.
#pragma once

#include <array>
#include <optional>

#include "link/engine_shared.hpp"
#include "wire/neighbour.hpp"

namespace mrc::transport {

class Neighbours {
 public:
  explicit Neighbours(EngineShared& shared);

  // Starts to resolve the next hops of a new node of the directory.
  void add(Directory::Entry& entry);
  // Learns a next hop from the message, and answers a solicitation or ping. Returns false if the
  // message does not concern this node.
  bool on_message(const wire::NeighbourMessage& message, path::Plane plane, Instant now);
  // Starts to resolve the plane's next hops afresh, and announces this device on the plane.
  void on_link_up(path::Plane plane);
  // Sends the solicitations that are due, and returns the time at which to call run() again.
  Instant run(Instant now);

  // Returns the MAC address of the plane's gateway, or nothing if no gateway has answered.
  const std::optional<wire::MacAddress>& gateway(path::Plane plane) const {
    return gateways_[plane];
  }

 private:
  // Queue n has the lookups with n unanswered solicitations, and queue kSlowest also those with
  // more. Queue kAnswered has the lookups that wait to be refreshed. All the lookups of a queue
  // wait equally long, so each queue is in the order of their deadlines.
  static constexpr unsigned kSlowest = 9;
  static constexpr unsigned kAnswered = kSlowest + 1;
  struct Schedule {
    std::array<LinkedQueue<Lookup>, kAnswered + 1> queues;
    // The limit on the rate allows the next solicitation of a silent peer at this time.
    Instant next_repeat = kLongAgo;
  };

  // Makes a solicitation for `target` due at once, and forgets earlier answers.
  void start(Lookup& lookup, const wire::IpAddress& target, path::Plane plane);
  void on_answer(Lookup& lookup, path::Plane plane, Instant now);
  // Returns the source address for a solicitation to `gateway`.
  wire::IpAddress own_address_for(const wire::IpAddress& gateway, path::Plane plane) const;
  // Records the sender's MAC address as a next hop. Returns false if the sender is no next hop.
  bool learn(const wire::NeighbourMessage& message, path::Plane plane, Instant now);
  // Acts like run(), for one plane.
  Instant run(path::Plane plane, Instant now);
  // Sends a solicitation, and schedules the next. Returns false if the outbox has no room.
  bool solicit(Lookup& lookup, path::Plane plane, Instant now);
  bool send(const wire::NeighbourMessage& message, const wire::MacAddress& to, path::Plane plane);

  EngineShared& shared_;
  std::array<Schedule, path::kMaxPlanes> schedules_;
  std::array<Lookup, path::kMaxPlanes> gateway_lookups_;
  std::array<std::optional<wire::MacAddress>, path::kMaxPlanes> gateways_{};
};

}  // namespace mrc::transport
