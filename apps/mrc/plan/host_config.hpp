// Writes the device config of one host of a planned fabric. The config must match the switches'
// configs, so both take their link addresses from links.hpp.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "mrc/plan/links.hpp"

namespace mrc::cli {

// `ports` are the host's devices; with none, the host plugs into `mrc switch`. `format` is that of
// the switches, and decides the ports' addresses and whether the host expects trimming. With no
// format, the switches are taken to behave as the fabric's file says.
std::string node_config(const fabric::Fabric& fabric, uint32_t host,
                        const std::vector<std::string>& ports, std::optional<SwitchFormat> format);

// Returns the path of the memif socket at which `mrc switch` serves a host's port.
std::string switch_socket(fabric::Node host);

}  // namespace mrc::cli
