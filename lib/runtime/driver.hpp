// The loader of the DPDK driver, libmrc-dpdk.so. The driver is a separate module that is loaded
// when the ports start, so a program that only lists devices never loads DPDK. The module and
// libmrc must be of the same version.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "config/device_config.hpp"
#include "ports/nic.hpp"

namespace mrc::runtime {

// The arguments with which the driver opens a device's ports.
struct NicRequest {
  const config::DeviceConfig& config;
  // Each engine's frame pool gets this many extra buffers, for frames that wait in fault injection
  // or on their way to another engine.
  size_t extra_frames;
  // The driver hurries to connect a memif port that is down. A switch clears this, because it is
  // normal for some of its hosts to be absent.
  bool expects_peers = true;
  // Kernel interfaces deliver only the MRC packets for this range of QP numbers, and for QP 2.
  std::optional<unsigned> qp_range{};
  // If this is not 0, the ports are dealt in turn to this many threads, which take the place of the
  // engines. Each port then has one pair of queues, and takes its buffers from its thread's pool.
  unsigned port_threads = 0;
};

// The driver's module exports this structure as `mrc_dpdk_driver`.
struct Driver {
  const char* version;
  std::unique_ptr<engine::Nic> (*open)(const NicRequest& request);
};

// Returns the path of `file` in the directory that libmrc was loaded from. That directory is found
// from the address of some code, by default this function's. The `mrc` tool both loads libmrc and
// has a static copy of this function, so it passes the address of a function of libmrc in
// `in_libmrc`.
std::filesystem::path beside_libmrc(const char* file, const void* in_libmrc = nullptr);

// Loads the DPDK driver from libmrc's directory and opens the ports. A process can do so only once,
// because DPDK cannot be started twice. `in_libmrc` is as for beside_libmrc().
std::unique_ptr<engine::Nic> open_nic(const NicRequest& request, const void* in_libmrc = nullptr);

}  // namespace mrc::runtime
