// The checks of `mrc doctor` that need running ports: each plane's link, its gateway, and the path
// to a peer. The checks that only read the host's set-up are in host/checks.hpp.
#pragma once

#include <optional>
#include <vector>

#include "host/checks.hpp"

namespace mrc::cli {

// Runs the checks through the process that is using the ports, or starts the ports here if there is
// no such process. Writes the ports' actual speeds and MTUs into `config`, so that
// host::check_tuning() can judge them afterwards.
std::vector<host::Finding> check_running_ports(config::DeviceConfig& config,
                                               const std::optional<wire::IpAddress>& peer);

}  // namespace mrc::cli
