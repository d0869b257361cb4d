#pragma once

#include <string>

#include "config/device_config.hpp"

namespace mrc::dpdk {

// Starts DPDK's runtime with memory for `frames` buffers. It probes the configured PCI devices and
// no others, and leaves the application's threads where they are. If the application has started
// it, its memory and its log are used as they are.
void start_eal(const config::DeviceConfig& config, size_t frames);

// Whether start_eal() started the runtime, and the application did not.
bool eal_is_ours();

// Runs the rte_timers that are due. ENA's watchdog, which asks for a reset, is one. Only one
// thread may call this. An application that started the runtime runs the timers itself.
void run_driver_timers();

// DPDK's own latest complaints, to end an error message with. They are otherwise not shown.
std::string recent_log();

}  // namespace mrc::dpdk
