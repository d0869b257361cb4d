#pragma once

#include <array>
#include <optional>

#include "link/engine_shared.hpp"
#include "wire/neighbour.hpp"

namespace mrc::transport {

// Finds each plane's next hop to the nodes in the directory, and answers those who seek or ping us.
// A next hop is kept until a better one is heard: whether it still works is for the QPs to judge.
class Neighbours {
 public:
  explicit Neighbours(EngineShared& shared) : shared_(shared) {}

  // False if the message is not for us.
  bool on_message(const wire::NeighbourMessage& message, path::Plane plane, Instant now);
  void on_link_up(path::Plane plane);
  // Asks what is due, and returns when to be called again.
  Instant run(Instant now);

  const std::optional<wire::MacAddress>& gateway(path::Plane plane) const {
    return gateways_[plane];
  }

 private:
  bool is_ours(const wire::IpAddress& address, path::Plane plane) const;
  wire::IpAddress own_address_for(const wire::IpAddress& gateway, path::Plane plane) const;
  bool learn(const wire::NeighbourMessage& message, path::Plane plane, Instant now);
  Instant ask_if_due(Lookup& lookup, const wire::IpAddress& as, const wire::IpAddress& sought,
                     path::Plane plane, Instant now);
  bool send(const wire::NeighbourMessage& message, const wire::MacAddress& to, path::Plane plane);

  EngineShared& shared_;
  std::array<Lookup, path::kMaxPlanes> gateway_lookups_{};
  std::array<std::optional<wire::MacAddress>, path::kMaxPlanes> gateways_{};
};

}  // namespace mrc::transport
