// Sets the receive filters and flow control of a NIC that DPDK drives alone. flow_rules.hpp selects
// the frames for a NIC that is shared with the kernel.
#pragma once

#include <cstdint>
#include <span>

#include "wire/address.hpp"

namespace mrc::dpdk {

// Makes the NIC accept frames that are tagged with `vlan`, unless that is 0. The NIC also accepts
// the multicasts of neighbour discovery for `addresses`, or every multicast if the list is empty.
// Call this after the port has started, and again after a reset, which clears the filters. Not
// every driver has every filter, so this function never fails; `mrc doctor --peer` shows whether
// the frames arrive.
void set_receive_filters(uint16_t port, std::span<const wire::IpAddress> addresses, uint16_t vlan);

// Turns off Ethernet flow control. A pause that one QP causes would hold up every QP on the port,
// and would hide the congestion from the senders. The call does nothing with ice, ENA, gve and
// virtual functions, whose drivers have no such setting.
void turn_off_pause_frames(uint16_t port);

}  // namespace mrc::dpdk
