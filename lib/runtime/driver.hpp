// The loader of the DPDK driver, libmrc-dpdk.so. The driver is a separate module that is loaded
// when the ports start, so a program that only lists devices never loads DPDK. The module and
// libmrc must be of the same version.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "config/device_config.hpp"
#include "ports/nic.hpp"

namespace mrc::runtime {

struct NicRequest {
  const config::DeviceConfig& config;
  size_t extra_frames;  // Each engine may hold this many frames beyond the usual number.
  // Returns whether the link's other end exists, so that connecting is worth trying often.
  std::function<bool()> peer_present;
};

// The driver's module exports this structure as `mrc_dpdk_driver`.
struct Driver {
  const char* version;
  std::unique_ptr<engine::Nic> (*open)(const NicRequest& request);
};

// Returns the path of a file in libmrc's directory. A program that links this code statically
// passes the address of one of libmrc's functions as `in_libmrc`.
std::filesystem::path beside_libmrc(const char* file, const void* in_libmrc = nullptr);

// Loads the DPDK driver from libmrc's directory and opens the ports. A process can do so only once.
std::unique_ptr<engine::Nic> open_nic(const NicRequest& request, const void* in_libmrc = nullptr);

}  // namespace mrc::runtime
