// The files by which programs and scripts find an RDMA device: its directory in sysfs, and its
// node in /dev. The preload shows them in their usual places (see config/preload.h).
#pragma once

#include <filesystem>

#include "config/device_config.hpp"

namespace mrc::cli {

// Returns whether the kernel has an RDMA device, other than the provider's placeholder.
bool host_has_real_device();

// Returns the root of a tree that has mrc0's files, and links to those of the real devices. Runs
// that need the same tree share it.
std::filesystem::path make_device_files(const config::DeviceConfig& config, bool with_rdma_cm);

}  // namespace mrc::cli
