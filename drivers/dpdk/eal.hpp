// Starts DPDK's runtime, the Environment Abstraction Layer (EAL), from inside a library. The EAL
// can start only once in a process, and the application may have started it already.
#pragma once

#include <string>

#include "config/device_config.hpp"

namespace mrc::dpdk {

// Starts the EAL with memory for `frames` buffers. The EAL probes only the configured PCI devices,
// and the application's threads keep their affinity. If the application has started the EAL, its
// memory and its log are used as they are.
void start_eal(const config::DeviceConfig& config, size_t frames);

// Returns true if start_eal() started the EAL, and false if the application did.
bool eal_is_ours();

// Runs the rte_timers that are due, such as the ENA driver's watchdog, which asks for a reset. Only
// one thread may call this. An application that started the EAL runs the timers itself.
void run_driver_timers();

// Returns and clears DPDK's latest log lines, formatted for the end of an error message. They are
// otherwise shown only in the debug log.
std::string recent_log();

}  // namespace mrc::dpdk
