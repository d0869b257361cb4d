// The checks of `mrc doctor --peer`: whether each path of a plane carries full-size frames to a
// running peer and back, and whether the two ends' settings agree. A plane is one of the fabric's
// independent networks, and each host has one port on each plane.
#pragma once

#include <vector>

#include "host/checks.hpp"
#include "mrc/shared/port_owner.hpp"

namespace mrc::cli {

// `owner` sends the probes. The plane's link must be up, and `config` must hold the MTUs that the
// running ports report, because those MTUs decide the size of a full frame.
std::vector<host::Finding> check_peer(PortOwner& owner, const config::DeviceConfig& config,
                                      const wire::IpAddress& peer, uint32_t plane);

}  // namespace mrc::cli
