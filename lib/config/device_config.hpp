// The configuration of the device, and the functions that find and read its TOML file. The device
// has one port for each plane, that is, for each independent network. Without a file, a process
// gets the default device, whose ports lead to other processes on the same host.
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
  // DPDK drives a PCI port, a packet socket serves a kernel interface, and a virtual port is a DPDK
  // vdev such as memif. Only the default device has ring ports.
  enum class Kind : uint8_t { kPci, kKernelInterface, kVirtual, kRing };

  // The largest IP packet that a frame buffer holds behind the 18 bytes of a tagged Ethernet
  // header.
  static constexpr uint32_t kLargestUsefulMtu = wire::kFrameCapacity - 18;

  Kind kind = Kind::kVirtual;
  // This is a PCI address, an interface name or a DPDK vdev. Arguments for DPDK's driver may follow
  // after a comma.
  std::string device;
  // The port's frames go to this MAC address, if the file gives the next hop in that form. A next
  // hop that is given as a gateway's IP address is kept in DeviceConfig's
  // `transport.port_addresses` instead.
  std::optional<wire::MacAddress> next_hop;
  uint16_t vlan = 0;  // 0 means that frames have no VLAN tag.
  // This is the largest IP packet in bytes. The file's "mtu" and a kernel interface's own MTU can
  // only lower the default.
  uint32_t mtu = kLargestUsefulMtu;
  uint32_t speed_mbps = 0;  // 0 means the speed that the port reports.
  uint16_t receive_descriptors = 2048;
  uint16_t transmit_descriptors = 1024;

  // Returns `device` without the driver's arguments.
  std::string name() const { return device.substr(0, device.find(',')); }
};

struct DeviceConfig {
  // These are the protocol's settings. `transport.links`, which holds the MAC addresses for each
  // plane's frames, is left empty here, because the ports' own MAC addresses are known only once
  // the ports have been opened.
  transport::Settings transport;
  // This is the fabric's wiring, if the file's [clos] section gives the fabric's sizes. `mrc ctl`
  // and `mrc map` need the wiring in order to name switches and links.
  std::optional<path::Topology> plan;
  // The index is the plane.
  std::vector<PortConfig> ports;
  // One engine runs on each of these cores. With an empty list there is one engine, on any core.
  std::vector<unsigned> cores;
  // These are extra command-line arguments for DPDK's start-up.
  std::vector<std::string> eal_arguments;

  path::Plane planes() const { return static_cast<path::Plane>(ports.size()); }
  unsigned engines() const { return std::max(static_cast<unsigned>(cores.size()), 1U); }
  bool has_only_kernel_interfaces() const {
    return std::ranges::all_of(ports, [](const PortConfig& port) {
      return port.kind == PortConfig::Kind::kKernelInterface;
    });
  }
  // Returns the bytes that headers and the iCRC add to a write's payload in an IP packet. A port's
  // MTU must be at least the path MTU plus this number.
  uint32_t header_bytes() const {
    return static_cast<uint32_t>(wire::FrameTemplate::packet_size(transport.routing.encapsulation(),
                                                                  transport.address.is_v4(), 0));
  }
  // Returns the largest path MTU (a packet's payload in bytes, a power of two up to 4096) that fits
  // every port's `mtu`.
  uint32_t largest_path_mtu() const;
};

constexpr const char* kSystemConfig = "/etc/mrc/mrc.toml";

// Returns the path in MRC_CONFIG, or else /etc/mrc/mrc.toml if that file exists. Returning nothing
// selects the default device, which MRC_CONFIG=default also does.
std::optional<std::string> config_path();
// Throws an Error that names the file, the line and the cause.
DeviceConfig read_device_config(const std::string& path);
// Does the same from a file's text. `name` stands for the file in error messages.
DeviceConfig parse_device_config(std::string_view text, const std::string& name);

// Returns the configuration that config_path() selects, with `cores` replaced by the environment
// variable MRC_CORES if that is set. For the default device, the address in the result is a
// placeholder. It depends on which end of the link this process gets, and local_device_config()
// gives the real one.
DeviceConfig current_device_config();

// The default device is one end of a link within this host, over rings in shared memory. The link
// joins up to kLocalEnds processes, each with a port on kLocalPlanes planes.
constexpr unsigned kLocalEnds = 64;
constexpr path::Plane kLocalPlanes = 4;
// Returns MRC_LINK, or else "default". Processes with the same name share a link.
std::string local_link_name();
// Returns the default device's configuration for one end of the link, counted from 0.
DeviceConfig local_device_config(unsigned end);
// Returns the MAC address of an end's port. local_end_of() is the inverse, and returns kLocalEnds
// or more for an address that is no end's.
wire::MacAddress local_mac(unsigned end, path::Plane plane);
inline unsigned local_end_of(const wire::MacAddress& mac) { return mac.bytes[4] - 1U; }

}  // namespace mrc::config
