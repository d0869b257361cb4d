#pragma once

#include <string>

#include "link/settings.hpp"

namespace mrc::dpdk {

// For a port that the kernel drives too, as with mlx5. Before it is configured: it receives
// nothing.
void isolate_port(uint16_t port, const std::string& name);

// After it has started: it receives the device's MRC packets, spread over that many queues.
void steer_own_traffic(uint16_t port, const std::string& name, const transport::Settings& settings,
                       unsigned queues);

}  // namespace mrc::dpdk
