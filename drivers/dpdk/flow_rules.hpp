// The rte_flow rules for a NIC that the kernel drives too, as with mlx5. The rules steer the
// device's MRC packets to DPDK's queues, and leave all other traffic with the kernel.
#pragma once

#include <string>

#include "link/settings.hpp"

namespace mrc::dpdk {

// Makes the port receive only what a rule steers to it. In both functions, `port` is DPDK's port
// id, and `name` names the port in the Error that a failure throws. Call this before the port is
// configured.
void isolate_port(uint16_t port, const std::string& name);

// Steers the device's MRC packets to the port, spread over `queues` queues. With SRv6 routing, the
// port also takes every packet addressed to the uSID block. Call this after the port has started.
void steer_own_traffic(uint16_t port, const std::string& name, const transport::Settings& settings,
                       unsigned queues);

}  // namespace mrc::dpdk
