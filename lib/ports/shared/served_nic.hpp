// The ports of a process whose device `mrc serve` owns (see attachment.hpp). They need no DPDK, no
// hugepages and no capability. While the server is away every link is down, and the process keeps
// trying to attach again.
#pragma once

#include <memory>

#include "config/device_config.hpp"
#include "ports/nic.hpp"

namespace mrc::sharing {

// Returns whether a server has the device, or had it and may come back.
bool is_served(const config::DeviceConfig& config);

// Returns null if no server has the device. `extra_frames` is as in runtime::NicRequest.
std::unique_ptr<engine::Nic> attach_to_server(const config::DeviceConfig& config,
                                              size_t extra_frames);

}  // namespace mrc::sharing
