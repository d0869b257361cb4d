#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "congestion/nscc.hpp"
#include "path/routing.hpp"

namespace mrc::transport {

struct PortAddresses {
  std::optional<wire::IpAddress> own;
  std::optional<wire::IpAddress> gateway;  // without one, peers are on the link
};

// What all of a device's QPs share, as configured.
struct Settings {
  wire::IpAddress address{};
  path::Routing routing;
  // So that every process has the same EVs, and a controller can name them.
  std::optional<uint64_t> ev_seed;
  wire::Dialect dialect;
  uint8_t dscp_data = 0;
  uint8_t dscp_resend = 0;
  uint8_t dscp_control = 48;
  uint16_t p_key = 0xFFFF;
  uint8_t first_port_bit = 0;                     // of a port status mask
  uint32_t port_mtu = UINT32_MAX;                 // the least
  uint32_t largest_path_mtu = wire::kMaxPathMtu;  // that fits every port
  congestion::CcSettings congestion;
  uint16_t send_burst = 64;  // data packets that may wait for one port
  // One per plane. A broadcast destination means that the next hop is to be found.
  std::vector<wire::Link> links;
  std::array<PortAddresses, path::kMaxPlanes> port_addresses{};

  bool has_fixed_next_hop(path::Plane plane) const {
    return links[plane].destination != wire::MacAddress::broadcast();
  }
  path::Plane planes() const { return static_cast<path::Plane>(links.size()); }
  void check_peer_address(const wire::IpAddress& peer) const {
    if (peer.is_unicast() && peer.is_v4() == address.is_v4()) return;
    throw Error(EINVAL, "the peer's address {} is not a unicast one of the same family as ours, {}",
                peer.to_string(), address.to_string());
  }
};

}  // namespace mrc::transport
