// The checks of `mrc doctor` that need running ports: each plane's link, its gateway, and the path
// to a peer. The checks that only read the host's set-up are in host/checks.hpp.
#pragma once

#include <optional>
#include <vector>

#include "host/checks.hpp"

namespace mrc::cli {

// Asks the process that has the ports, or starts the ports if no process has them. Writes the
// ports' actual speeds and MTUs into `config`.
std::vector<host::Finding> check_running_ports(config::DeviceConfig& config,
                                               const std::optional<wire::IpAddress>& peer);

}  // namespace mrc::cli
