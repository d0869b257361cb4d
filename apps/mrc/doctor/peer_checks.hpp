// mrc doctor --peer: whether each plane carries full frames to a running peer, and back.
#pragma once

#include <vector>

#include "host/checks.hpp"
#include "mrc/port_owner.hpp"

namespace mrc::cli {

// The plane must have a link, and `config` must have the running ports' own MTUs.
std::vector<host::Finding> check_peer(PortOwner& owner, const config::DeviceConfig& config,
                                      const wire::IpAddress& peer, uint32_t plane);

}  // namespace mrc::cli
