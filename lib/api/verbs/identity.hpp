// The attributes that verbs queries report for mrc0: its GUID, limits, port, GIDs and P_Key. The
// device shows one verbs port, which stands for all of its physical ports together.
#pragma once

#include "objects/context.hpp"

namespace mrc::verbs {

// Returns the GUID in network byte order.
uint64_t node_guid() noexcept;
ibv_device_attr device_attributes();
// The verbs port's rate is the standard rate nearest to the sum of the physical ports' speeds. The
// verbs port is down if a controller has disabled every physical port, or if a started device with
// a config file has no link up.
//
// Here and below, `port` is the verbs port number, and any value but 1 throws EINVAL.
ibv_port_attr port_attributes(api::Context& context, uint32_t port);
// Returns the device's one IP address, which the GID indexes 0 to 3 all hold. The default device's
// address depends on which end of the shared-memory link the process has, so this call claims an
// end for the process. The GID is all zeros if other processes have taken all the ends.
ibv_gid gid(api::Context& context, uint32_t port, int64_t index);
// Returns the P_Key in network byte order. The table has one entry, so `index` must be 0.
uint16_t p_key(api::Context& context, uint32_t port, int index);

}  // namespace mrc::verbs
