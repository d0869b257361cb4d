// The MTUs of a device's ports, before it has started.
//
// Verbs programs choose their path MTU from ibv_query_port before they make a QP, but only its
// driver knows what a PCI NIC can carry. Starting the device for a query would take the ports from
// the process's children, and from a job while ibv_devinfo runs. So a process that starts a PCI
// port leaves a note of its MTU, which lasts until the host restarts. Where there is no note yet, a
// short-lived program starts the ports and leaves one.
#pragma once

#include "config/device_config.hpp"
#include "ports/nic.hpp"

namespace mrc::runtime {

// `config` is what the ports were opened with.
void note_port_mtus(const config::DeviceConfig& config, const engine::Nic& nic);

// The largest path MTU that the ports will carry. The first call on a host can take seconds. A port
// that cannot be started is taken at its config's word.
uint32_t expected_path_mtu(const config::DeviceConfig& config);

}  // namespace mrc::runtime
