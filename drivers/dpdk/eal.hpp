// Starts DPDK's runtime, the Environment Abstraction Layer (EAL), from inside a library. The EAL
// can start only once in a process, and the application may have started it already.
#pragma once

#include <string>

#include "config/device_config.hpp"

namespace mrc::dpdk {

// Starts the EAL with memory for `frames` packet buffers; with PCI ports, DPDK takes hugepages as
// it needs them instead. The EAL probes only the configured PCI devices, and the application's
// threads keep their affinity. If the application has started the EAL, this function does nothing,
// and the application's settings for memory and logging apply, and DPDK's descriptors are the
// application's concern (see libc/descriptors.hpp).
void start_eal(const config::DeviceConfig& config, size_t frames);

// Returns true if start_eal() started the EAL, and false if the application did.
bool eal_is_ours();

// Runs the rte_timers that are due, such as the watchdog of Amazon's ENA driver, which asks for a
// reset if the NIC hangs. Only one thread may call this. If the application started the EAL, this
// function does nothing, and the application must run the timers.
void run_driver_timers();

// Returns and clears DPDK's latest log lines, formatted for the end of an error message. They are
// otherwise shown only in the debug log.
std::string recent_log();

}  // namespace mrc::dpdk
