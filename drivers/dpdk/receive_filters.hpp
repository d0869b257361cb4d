// Tells a NIC that is ours alone which frames to receive. flow_rules.hpp does the same for a NIC
// that the kernel shares.
#pragma once

#include <cstdint>
#include <span>

#include "wire/address.hpp"

namespace mrc::dpdk {

// Lets in the VLAN, and neighbour discovery for `addresses`, or for any address if there are none.
// The port must have started, and a reset undoes this. Not every driver has every filter, so
// nothing here fails; `mrc doctor --peer` shows whether the frames arrive.
void set_receive_filters(uint16_t port, std::span<const wire::IpAddress> addresses, uint16_t vlan);

// A paused port would hold up every QP for the sake of one, and hide the congestion. The drivers
// of ice, ENA, gve and virtual functions have no such setting.
void turn_off_pause_frames(uint16_t port);

}  // namespace mrc::dpdk
