#pragma once

#include <optional>
#include <string>
#include <vector>

#include "transport/settings.hpp"
#include "wire/frame.hpp"

namespace mrc::config {

struct PortConfig {
  enum class Kind : uint8_t { kPci, kKernelInterface, kVirtual };

  // The largest IP packet that a frame buffer holds behind a tagged Ethernet header.
  static constexpr uint32_t kLargestUsefulMtu = wire::kFrameCapacity - 18;

  Kind kind = Kind::kVirtual;
  std::string device;
  std::optional<wire::MacAddress> next_hop;
  uint16_t vlan = 0;
  uint32_t mtu = kLargestUsefulMtu;
  uint32_t speed_mbps = 0;  // 0: as the port reports
};

struct DeviceConfig {
  transport::Settings transport;  // without its links, which need the ports' own MACs
  std::vector<PortConfig> ports;
  std::vector<unsigned> cores;
  std::vector<std::string> eal_arguments;

  uint32_t header_bytes() const;
  // The largest that fits every port.
  uint32_t largest_path_mtu() const;
};

// MRC_CONFIG, else /etc/mrc/mrc.toml if it exists. Nothing means the default device, which
// MRC_CONFIG=default asks for outright.
std::optional<std::string> config_path();
// Throws an Error that names the file, the line and the cause.
DeviceConfig read_device_config(const std::string& path);

// The default device: one node of a link within this host, whose files start with `link_path`.
constexpr path::Plane kLocalPlanes = 4;
std::string local_link_name();
std::string local_socket(const std::string& link_path, path::Plane plane);
DeviceConfig local_device_config(const std::string& link_path, unsigned node);

}  // namespace mrc::config
