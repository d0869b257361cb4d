// The attributes that verbs queries report for mrc0: its GUID, limits, port, GIDs and P_Key. The
// device shows one verbs port, which stands for all of its physical ports together.
#pragma once

#include "objects/context.hpp"

namespace mrc::verbs {

// Returns the GUID in network byte order. Every process of a host gets the same GUID.
uint64_t node_guid() noexcept;
ibv_device_attr device_attributes();
ibv_port_attr port_attributes(api::Context& context, uint32_t port);
// Every index holds the device's one address. The GID is all zeros if other processes have taken
// both ends of the default device's link.
ibv_gid gid(api::Context& context, uint32_t port, int64_t index);
// Returns the P_Key in network byte order.
uint16_t p_key(api::Context& context, uint32_t port, int index);

}  // namespace mrc::verbs
