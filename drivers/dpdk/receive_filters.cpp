#include "dpdk/receive_filters.hpp"

#include <rte_ethdev.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "wire/multicast.hpp"

namespace mrc::dpdk {
namespace {

// Returns the multicast groups of neighbour discovery: a solicited-node group for each address, and
// the all-nodes group for announcements. Drivers refuse a list that names a group twice.
std::vector<wire::MacAddress> discovery_groups(std::span<const wire::IpAddress> addresses) {
  std::vector groups{wire::multicast_mac(wire::kAllNodes)};
  for (const wire::IpAddress& address : addresses) {
    if (address.is_v4()) continue;
    const wire::MacAddress group = wire::multicast_mac(wire::solicited_node_group(address));
    if (std::ranges::find(groups, group) == groups.end()) groups.push_back(group);
  }
  return groups;
}

}  // namespace

void set_receive_filters(uint16_t port, std::span<const wire::IpAddress> addresses, uint16_t vlan) {
  rte_eth_promiscuous_disable(port);
  // The list of groups is tried before all-multicast mode. When an untrusted virtual function asks
  // for that mode, ice and i40e ignore the request and report success, and igb stops using the
  // list.
  std::vector<rte_ether_addr> groups;
  for (const wire::MacAddress& group : discovery_groups(addresses))
    groups.push_back(std::bit_cast<rte_ether_addr>(group));
  if (addresses.empty() ||
      rte_eth_dev_set_mc_addr_list(port, groups.data(), static_cast<uint32_t>(groups.size())) != 0)
    rte_eth_allmulticast_enable(port);
  // A physical function passes on only the VLAN tags that the virtual function has registered.
  if (vlan != 0) rte_eth_dev_vlan_filter(port, vlan, 1);
}

void turn_off_pause_frames(uint16_t port) {
  rte_eth_fc_conf pause{};
  if (rte_eth_dev_flow_ctrl_get(port, &pause) != 0 || pause.mode == RTE_ETH_FC_NONE) return;
  pause.mode = RTE_ETH_FC_NONE;
  rte_eth_dev_flow_ctrl_set(port, &pause);
}

}  // namespace mrc::dpdk
