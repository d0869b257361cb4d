#pragma once

#include <vector>

#include "path/routing.hpp"

namespace mrc::transport {

// What all of a device's QPs share, as configured.
struct Settings {
  wire::IpAddress address{};
  path::Routing routing;
  wire::Dialect dialect;
  uint8_t dscp_data = 0;
  uint8_t dscp_resend = 0;
  uint8_t dscp_control = 48;
  uint16_t p_key = 0xFFFF;
  uint32_t window_bytes = 1 << 20;
  // One per plane. A broadcast destination stands until the peer is heard on that plane.
  std::vector<wire::Link> links;

  path::Plane planes() const { return static_cast<path::Plane>(links.size()); }
};

}  // namespace mrc::transport
