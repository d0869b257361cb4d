// The configuration of the device, and the functions that find and read its TOML file. The device
// has one port for each plane, that is, for each independent network. Without a file, a process
// gets the default device, whose ports lead to another process on the same host.
// docs/configuration.md lists the keys.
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
  // This is set if the next hop is given as a MAC address. A gateway's IP address is kept in the
  // transport's settings instead.
  std::optional<wire::MacAddress> next_hop;
  uint16_t vlan = 0;
  uint32_t mtu = kLargestUsefulMtu;
  uint32_t speed_mbps = 0;  // 0 means the speed that the port reports.
  uint16_t receive_descriptors = 2048;
  uint16_t transmit_descriptors = 1024;

  // Returns `device` without the driver's arguments.
  std::string name() const { return device.substr(0, device.find(',')); }
};

struct DeviceConfig {
  // The `links` in these settings are not filled in, because they need the ports' own MAC
  // addresses.
  transport::Settings transport;
  // The fabric's wiring, if the file gives it, lets switches and links be named.
  std::optional<path::Topology> plan;
  std::vector<PortConfig> ports;
  std::vector<unsigned> cores;  // One engine runs on each of these cores.
  std::vector<std::string> eal_arguments;

  path::Plane planes() const { return static_cast<path::Plane>(ports.size()); }
  unsigned engines() const { return std::max(static_cast<unsigned>(cores.size()), 1U); }
  uint32_t header_bytes() const {
    return static_cast<uint32_t>(wire::FrameTemplate::packet_size(transport.routing.encapsulation(),
                                                                  transport.address.is_v4(), 0));
  }
  // Returns the largest path MTU that fits every port.
  uint32_t largest_path_mtu() const;
};

constexpr const char* kSystemConfig = "/etc/mrc/mrc.toml";

// Returns the path in MRC_CONFIG, or else /etc/mrc/mrc.toml if that file exists. Returning nothing
// selects the default device, which MRC_CONFIG=default also does.
std::optional<std::string> config_path();
// Throws an Error that names the file, the line and the cause.
DeviceConfig read_device_config(const std::string& path);
DeviceConfig parse_device_config(std::string_view text, const std::string& name);

// Returns the configuration that config_path() selects, with MRC_CORES applied. For the default
// device the result is a placeholder, because the link and the node are not yet known.
DeviceConfig current_device_config();

// The default device is one of the two nodes of a link within this host. The paths of the link's
// files start with `link_path`.
constexpr path::Plane kLocalPlanes = 4;
std::string local_link_name();
std::string local_socket(const std::string& link_path, path::Plane plane);
DeviceConfig local_device_config(const std::string& link_path, unsigned node);

}  // namespace mrc::config
