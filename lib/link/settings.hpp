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
#include "link/sharing.hpp"
#include "path/routing.hpp"

namespace mrc::transport {

// The IP addresses that concern only one port.
struct PortAddresses {
  // The port sends this address as its own when it resolves its gateway. Without it, the port uses
  // the device's address for IPv4, and its link-local address for IPv6. MRC packets always use the
  // device's address.
  std::optional<wire::IpAddress> own;
  // If the port has no gateway, peers are taken to be on the same Ethernet segment.
  std::optional<wire::IpAddress> gateway;
};

struct Settings {
  // This is the device's one address on all planes, and its GID.
  wire::IpAddress address{};
  path::Routing routing;
  // This seeds the generation of entropy values (EVs), which select paths. With a seed, all of a
  // device's processes and its controller compute the same EVs. Without a seed, each engine draws
  // its own.
  std::optional<uint64_t> ev_seed;
  // The dialect is the UDP port of MRC and the DSCPs that mark trimmed packets.
  wire::Dialect dialect;
  // These are the DSCPs of new data, of retransmissions, and of control packets such as ACKs.
  uint8_t dscp_data = 0;
  uint8_t dscp_resend = 0;
  uint8_t dscp_control = 48;
  uint16_t p_key = 0xFFFF;
  // A port status update tells peers which ports are up, in a bit mask. This is the number of the
  // bit that stands for plane 0, which is 0 or 1. Peers must use the same number.
  uint8_t first_port_bit = 0;
  // This is the smallest Ethernet MTU among the ports, in bytes.
  uint32_t port_mtu = UINT32_MAX;
  // This is the largest verbs path MTU, in bytes, whose packets, with their headers, fit every
  // port.
  uint32_t largest_path_mtu = wire::kMaxPathMtu;
  congestion::CcSettings congestion;
  // A port's queue in the outbox closes to data packets once it holds this many frames.
  uint16_t send_burst = 64;
  // These are the MAC addresses and VLAN of each plane's port. A broadcast destination means that
  // the next hop is not fixed, and must be resolved by ARP or neighbour discovery.
  std::vector<wire::Link> links;
  std::array<PortAddresses, path::kMaxPlanes> port_addresses{};
  // This is set where a peer's MAC addresses follow from its IP address, as on the default device.
  wire::MacAddress (*mac_of_peer)(const wire::IpAddress& peer, path::Plane plane) = nullptr;
  std::optional<Sharing> sharing;

  bool answers_neighbours() const { return !sharing || sharing->answers_neighbours; }
  bool answers_for_host() const { return !sharing || *sharing->answers_for_host; }
  // Returns whether a QP with this number would be this process's. Each has its own QP 2.
  bool owns_qp(uint32_t qpn) const {
    return !sharing || Sharing::range_of(qpn) == sharing->range || qpn == wire::kEndpointQpn;
  }
  // Returns whether `other` is the device's address, or the port's own or link-local address.
  bool is_own_address(const wire::IpAddress& other, path::Plane plane) const {
    return other == address || other == port_addresses[plane].own ||
           other == wire::link_local_address(links[plane].source);
  }
  bool has_fixed_next_hop(path::Plane plane) const {
    return mac_of_peer != nullptr || links[plane].destination != wire::MacAddress::broadcast();
  }
  wire::MacAddress fixed_next_hop(const wire::IpAddress& peer, path::Plane plane) const {
    return mac_of_peer != nullptr ? mac_of_peer(peer, plane) : links[plane].destination;
  }
  path::Plane planes() const { return static_cast<path::Plane>(links.size()); }
  // Throws an Error unless this device can send to `peer`.
  void check_peer_address(const wire::IpAddress& peer) const {
    if (peer.is_unicast() && peer.is_v4() == address.is_v4()) return;
    throw Error(
        EINVAL,
        "the peer's address {} must be unicast and of the same family as this device's address {}",
        peer.to_string(), address.to_string());
  }
};

}  // namespace mrc::transport
