#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "link/settings.hpp"
#include "topology/topology.hpp"
#include "wire/frame.hpp"

namespace mrc::config {

struct PortConfig {
  enum class Kind : uint8_t { kPci, kKernelInterface, kVirtual };

  // The largest IP packet that a frame buffer holds behind a tagged Ethernet header.
  static constexpr uint32_t kLargestUsefulMtu = wire::kFrameCapacity - 18;

  Kind kind = Kind::kVirtual;
  std::string device;
  std::optional<wire::MacAddress>
      next_hop;  // a gateway's IP address is in the transport's settings
  uint16_t vlan = 0;
  uint32_t mtu = kLargestUsefulMtu;
  uint32_t speed_mbps = 0;  // 0: as the port reports
  uint16_t receive_descriptors = 2048;
  uint16_t transmit_descriptors = 1024;

  // Without the driver's arguments.
  std::string name() const { return device.substr(0, device.find(',')); }
};

struct DeviceConfig {
  transport::Settings transport;       // without its links, which need the ports' own MACs
  std::optional<path::Topology> plan;  // by which elements have names
  std::vector<PortConfig> ports;
  std::vector<unsigned> cores;  // an engine on each
  std::vector<std::string> eal_arguments;

  path::Plane planes() const { return static_cast<path::Plane>(ports.size()); }
  unsigned engines() const { return std::max(static_cast<unsigned>(cores.size()), 1U); }
  uint32_t header_bytes() const {
    return static_cast<uint32_t>(wire::FrameTemplate::packet_size(transport.routing.encapsulation(),
                                                                  transport.address.is_v4(), 0));
  }
  // The largest that fits every port.
  uint32_t largest_path_mtu() const;
};

constexpr const char* kSystemConfig = "/etc/mrc/mrc.toml";

// MRC_CONFIG, else /etc/mrc/mrc.toml if it exists. Nothing means the default device, which
// MRC_CONFIG=default asks for outright.
std::optional<std::string> config_path();
// Throws an Error that names the file, the line and the cause.
DeviceConfig read_device_config(const std::string& path);
DeviceConfig parse_device_config(std::string_view text, const std::string& name);

// What the environment asks for, with MRC_CORES applied. A default device's is a placeholder.
DeviceConfig current_device_config();

// The default device: one node of a link within this host, whose files start with `link_path`.
constexpr path::Plane kLocalPlanes = 4;
std::string local_link_name();
std::string local_socket(const std::string& link_path, path::Plane plane);
DeviceConfig local_device_config(const std::string& link_path, unsigned node);

}  // namespace mrc::config
