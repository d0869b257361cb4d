// Sets the receive filters and flow control of a NIC that DPDK drives alone. flow_rules.hpp selects
// the frames for a NIC that is shared with the kernel.
#pragma once

#include <cstdint>
#include <span>

#include "wire/address.hpp"

namespace mrc::dpdk {

// Admits the VLAN, and neighbour discovery for `addresses`, or for any address if the list is
// empty. The port must have started, and a reset clears the filters. Not every driver has every
// filter, so this function never fails; `mrc doctor --peer` shows whether the frames arrive.
void set_receive_filters(uint16_t port, std::span<const wire::IpAddress> addresses, uint16_t vlan);

// A paused port would hold up every QP because of one, and would hide the congestion. The drivers
// of ice, ENA, gve and virtual functions have no such setting.
void turn_off_pause_frames(uint16_t port);

}  // namespace mrc::dpdk
