// The device's ARP and IPv6 neighbour discovery. On each plane (each port), this class resolves the
// next hop to every node in the directory. It also answers solicitations and pings for the device's
// own addresses.
//
// A next hop never expires, and is only replaced by a newer answer. The QPs judge whether a plane
// works.
#pragma once

#include <array>
#include <optional>

#include "link/engine_shared.hpp"
#include "wire/neighbour.hpp"

namespace mrc::transport {

class Neighbours {
 public:
  explicit Neighbours(EngineShared& shared) : shared_(shared) {}

  // Returns false if the message does not concern this node.
  bool on_message(const wire::NeighbourMessage& message, path::Plane plane, Instant now);
  void on_link_up(path::Plane plane);
  // Sends the solicitations that are due, and returns the time at which to call run() again.
  Instant run(Instant now);

  const std::optional<wire::MacAddress>& gateway(path::Plane plane) const {
    return gateways_[plane];
  }

 private:
  bool is_ours(const wire::IpAddress& address, path::Plane plane) const;
  wire::IpAddress own_address_for(const wire::IpAddress& gateway, path::Plane plane) const;
  bool learn(const wire::NeighbourMessage& message, path::Plane plane, Instant now);
  Instant solicit_if_due(Lookup& lookup, const wire::IpAddress& sender,
                         const wire::IpAddress& target, path::Plane plane, Instant now);
  bool send(const wire::NeighbourMessage& message, const wire::MacAddress& to, path::Plane plane);

  EngineShared& shared_;
  std::array<Lookup, path::kMaxPlanes> gateway_lookups_{};
  std::array<std::optional<wire::MacAddress>, path::kMaxPlanes> gateways_{};
};

}  // namespace mrc::transport
