// What verbs programs learn when they query the device.
#pragma once

#include "objects/context.hpp"

namespace mrc::verbs {

// In network order. The same for every process of a host.
uint64_t node_guid() noexcept;
ibv_device_attr device_attributes();
ibv_port_attr port_attributes(api::Context& context, uint32_t port);
// Every index holds the device's one address; all zeros if both nodes of its link are taken.
ibv_gid gid(api::Context& context, uint32_t port, int64_t index);
// In network order.
uint16_t p_key(api::Context& context, uint32_t port, int index);

}  // namespace mrc::verbs
