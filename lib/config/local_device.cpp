// The configuration of the default device, which needs no NIC and no config file. Two processes on
// one host form a link, with a shared-memory (memif) port for each plane.
#include <algorithm>
#include <string>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "config/device_config.hpp"

namespace mrc::config {
namespace {

constexpr size_t kLongestLinkName = 64;  // A socket's whole path must fit in 107 bytes.
constexpr int kLog2RingSize = 8;

wire::MacAddress local_mac(unsigned node, path::Plane plane) {
  return {{0x02, 'm', 'r', 'c', static_cast<uint8_t>(node + 1), plane}};
}

}  // namespace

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

std::string local_socket(const std::string& link_path, path::Plane plane) {
  return fmt::format("{}.{}", link_path, plane);
}

DeviceConfig local_device_config(const std::string& link_path, unsigned node) {
  DeviceConfig config;
  config.transport.address = {{0xFD, 0x00, 0x00, 'm', 'r', 'c'}};
  config.transport.address.bytes.back() = static_cast<uint8_t>(node + 1);
  // The link's two ends share a controller, so their EVs must match.
  config.transport.ev_seed = 0;
  config.transport.routing.mode = path::RoutingMode::kSrv6;
  for (path::Plane plane = 0; plane < kLocalPlanes; ++plane) {
    PortConfig& port = config.ports.emplace_back();
    port.device =
        fmt::format("net_memif_mrc{},role={},socket={},socket-abstract=no,rsize={},mac={}", plane,
                    node == 0 ? "server" : "client", local_socket(link_path, plane), kLog2RingSize,
                    local_mac(node, plane).to_string());
    port.next_hop = local_mac(1 - node, plane);
  }
  return config;
}

}  // namespace mrc::config
