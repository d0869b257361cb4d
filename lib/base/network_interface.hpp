// Queries the kernel about a network interface: its MTU, MAC address, link state and speed. The
// queries use ioctls, because sysfs may show another network namespace than the process's own. Each
// query returns nothing (or false) if the interface does not exist or does not report that value.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/unique_fd.hpp"

namespace mrc {

class NetworkInterface {
 public:
  explicit NetworkInterface(std::string name);

  const std::string& name() const { return name_; }
  std::optional<int> index() const;
  std::optional<uint32_t> mtu() const;
  std::optional<std::array<uint8_t, 6>> ethernet_address() const;
  // Whether the interface is administratively up.
  bool is_enabled() const;
  // These two functions both say whether the link is up. is_running() may lag by a second.
  // has_carrier() is current, but can block while the kernel's network configuration (RTNL) lock is
  // held.
  bool is_running() const;
  std::optional<bool> has_carrier() const;
  std::optional<uint32_t> speed_mbps() const;
  // Whether Ethernet flow control is on in either direction.
  std::optional<bool> uses_pause_frames() const;

 private:
  std::string name_;
  // The ioctls need a socket of any kind. Nothing is sent on this socket.
  UniqueFd socket_;
};

}  // namespace mrc
