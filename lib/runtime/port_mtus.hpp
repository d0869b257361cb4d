// Finds the MTUs of a device's ports before the device has started.
//
// Verbs programs choose their path MTU from ibv_query_port before they create a QP, but only a PCI
// NIC's driver knows what the NIC can carry. A query must not start the device, because only one
// process at a time can have the ports. After such a start, the process's forked children could not
// use the ports, and a mere ibv_devinfo would keep another program from starting.
//
// So a process that starts a PCI port records the port's MTU in a file, which lasts until the host
// restarts. If there is no such file yet, a short-lived program, mrc-probe-ports, starts the ports
// and writes the file.
#pragma once

#include "config/device_config.hpp"
#include "ports/nic.hpp"

namespace mrc::runtime {

// Records the MTU of each PCI port, and ignores a failure to write the file. `config` is the config
// that the ports were opened with.
void record_port_mtus(const config::DeviceConfig& config, const engine::Nic& nic);

// Returns the largest path MTU, in bytes, that the ports will carry. The first call on a host can
// take seconds, because it runs mrc-probe-ports. A port that cannot be started is assumed to have
// its configured MTU.
uint32_t expected_path_mtu(const config::DeviceConfig& config);

}  // namespace mrc::runtime
