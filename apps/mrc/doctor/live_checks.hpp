#pragma once

#include <optional>
#include <vector>

#include "host/checks.hpp"

namespace mrc::cli {

// What only the running ports can tell: links, neighbours and the way to a peer. It asks the
// process that has them, or starts them. It puts the ports' own speeds and MTUs into `config`.
std::vector<host::Finding> check_running_ports(config::DeviceConfig& config,
                                               const std::optional<wire::IpAddress>& peer);

}  // namespace mrc::cli
