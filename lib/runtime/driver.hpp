#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "config/device_config.hpp"
#include "ports/nic.hpp"

namespace mrc::runtime {

struct NicRequest {
  const config::DeviceConfig& config;
  size_t extra_frames;                 // that each engine may hold, beyond the usual
  std::function<bool()> peer_present;  // whether it is worth hurrying to connect
};

// What the driver's module exports, as `mrc_dpdk_driver`.
struct Driver {
  const char* version;
  std::unique_ptr<engine::Nic> (*open)(const NicRequest& request);
};

// The path of a file in libmrc's directory. A program that has this code linked in gives the
// address of one of libmrc's functions.
std::filesystem::path beside_libmrc(const char* file, const void* in_libmrc = nullptr);

// Loads the DPDK driver from beside libmrc and opens the ports. A
// program that only lists devices thus never loads DPDK. Works once in a process.
std::unique_ptr<engine::Nic> open_nic(const NicRequest& request, const void* in_libmrc = nullptr);

}  // namespace mrc::runtime
