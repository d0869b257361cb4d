// The attributes that verbs queries report for mrc0: its GUID, limits, port, GIDs and P_Key. The
// device shows one verbs port, which stands for all of its physical ports together.
#pragma once

#include "objects/context.hpp"

namespace mrc::verbs {

// Returns the GUID in network byte order. Every process of a host gets the same GUID.
uint64_t node_guid() noexcept;
ibv_device_attr device_attributes();
// Here and below, `port` is the verbs port number, and any value but 1 throws.
ibv_port_attr port_attributes(api::Context& context, uint32_t port);
// Returns the device's one IP address, which every GID index holds. A default device has no address
// until it claims an end of its shared-memory link, so this call makes the claim. The GID is all
// zeros if other processes have taken both ends.
ibv_gid gid(api::Context& context, uint32_t port, int64_t index);
// Returns the P_Key in network byte order. The table has one entry, so `index` must be 0.
uint16_t p_key(api::Context& context, uint32_t port, int index);

}  // namespace mrc::verbs
