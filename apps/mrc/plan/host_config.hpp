// Writes the device config of one host of a fabric that `mrc plan` lays out. The config must match
// the switches' configs, so both take the IP addresses of each cable's two ends from links.hpp.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "mrc/plan/links.hpp"

namespace mrc::cli {

// Returns the config as TOML. `ports` has the host's PCI address or interface name for each plane.
// If `ports` is empty, the config connects the host to `mrc switch`, the software switch. `format`
// is the switches' software, which decides the ports' IP addresses; without a format they are as
// for Linux. The host expects trimming if the fabric has it, unless the format is FRR or Linux,
// which cannot trim.
std::string node_config(const fabric::Fabric& fabric, uint32_t host,
                        const std::vector<std::string>& ports, std::optional<SwitchFormat> format);

// Returns the path of the memif socket at which `mrc switch` serves a host's port. `host` names
// both the host and the plane.
std::string switch_socket(fabric::Node host);

}  // namespace mrc::cli
