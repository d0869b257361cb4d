// The configuration of the default device, which needs no NIC and no config file. Processes on one
// host form a link, with a shared-memory port for each plane.
#include <algorithm>
#include <string>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "config/device_config.hpp"

namespace mrc::config {
namespace {

constexpr size_t kLongestLinkName = 64;  // The paths of `mrc switch`'s sockets hold the name.

wire::IpAddress local_address(unsigned end) {
  wire::IpAddress address{{0xFD, 0x00, 0x00, 'm', 'r', 'c'}};
  address.bytes.back() = static_cast<uint8_t>(end + 1);
  return address;
}

wire::MacAddress mac_of_peer(const wire::IpAddress& peer, path::Plane plane) {
  const unsigned end = peer.bytes.back() - 1U;
  return local_mac(end < kLocalEnds && peer == local_address(end) ? end : kLocalEnds, plane);
}

}  // namespace

wire::MacAddress local_mac(unsigned end, path::Plane plane) {
  return {{0x02, 'm', 'r', 'c', static_cast<uint8_t>(end + 1), plane}};
}

std::string local_link_name() {
  std::string name = environment("MRC_LINK").value_or("default");
  const bool plain = std::all_of(name.begin(), name.end(), [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' ||
           letter == '_' || letter == '.';
  });
  if (!plain || name.size() > kLongestLinkName) {
    throw Error(EINVAL,
                "MRC_LINK is '{}'; a link's name has up to {} letters, digits, '-', '_' or '.'",
                name, kLongestLinkName);
  }
  return name;
}

DeviceConfig local_device_config(unsigned end) {
  DeviceConfig config;
  config.transport.address = local_address(end);
  // The link's ends share a controller, so their EVs must match.
  config.transport.ev_seed = 0;
  config.transport.routing.mode = path::RoutingMode::kSrv6;
  // Neighbour discovery would broadcast, and so make every end map every other end's memory.
  config.transport.mac_of_peer = mac_of_peer;
  for (path::Plane plane = 0; plane < kLocalPlanes; ++plane) {
    PortConfig& port = config.ports.emplace_back();
    port.kind = PortConfig::Kind::kRing;
    port.device = fmt::format("ring{}", plane);
  }
  return config;
}

}  // namespace mrc::config
