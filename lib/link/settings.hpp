// The configured settings that all QPs of a device share: addresses, routing, DSCPs, MTUs and
// congestion control. The settings do not change once the engines are built.
//
// The device has one port on each plane, which is one of the parallel networks of an MRC fabric.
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
  // If the port has no gateway, peers are taken to be on the same link.
  std::optional<wire::IpAddress> gateway;
};

struct Settings {
  wire::IpAddress address{};
  path::Routing routing;
  // With a seed, every process generates the same entropy values (EVs), which select paths, so a
  // controller can refer to them.
  std::optional<uint64_t> ev_seed;
  wire::Dialect dialect;
  uint8_t dscp_data = 0;
  uint8_t dscp_resend = 0;
  uint8_t dscp_control = 48;
  uint16_t p_key = 0xFFFF;
  // This bit of a port status mask stands for the first plane.
  uint8_t first_port_bit = 0;
  // This is the smallest MTU among the ports.
  uint32_t port_mtu = UINT32_MAX;
  // This is the largest path MTU that fits every port.
  uint32_t largest_path_mtu = wire::kMaxPathMtu;
  congestion::CcSettings congestion;
  // At most this many data packets wait in the outbox for one port.
  uint16_t send_burst = 64;
  // Each plane has one link. A broadcast destination means that the next hop must be resolved.
  std::vector<wire::Link> links;
  std::array<PortAddresses, path::kMaxPlanes> port_addresses{};

  bool has_fixed_next_hop(path::Plane plane) const {
    return links[plane].destination != wire::MacAddress::broadcast();
  }
  path::Plane planes() const { return static_cast<path::Plane>(links.size()); }
  void check_peer_address(const wire::IpAddress& peer) const {
    if (peer.is_unicast() && peer.is_v4() == address.is_v4()) return;
    throw Error(
        EINVAL,
        "the peer's address {} must be unicast and of the same family as this device's address {}",
        peer.to_string(), address.to_string());
  }
};

}  // namespace mrc::transport
