#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/unique_fd.hpp"

namespace mrc {

// What the kernel says about an interface of this network namespace, which sysfs may not show.
// Each answer is nothing if there is no such interface, or it does not say.
class NetworkInterface {
 public:
  explicit NetworkInterface(std::string name);

  const std::string& name() const { return name_; }
  std::optional<int> index() const;
  std::optional<uint32_t> mtu() const;
  std::optional<std::array<uint8_t, 6>> ethernet_address() const;
  bool is_enabled() const;
  // The first may lag by a second. The second does not, but waits for the kernel's network lock.
  bool is_running() const;
  std::optional<bool> has_carrier() const;
  std::optional<uint32_t> speed_mbps() const;
  std::optional<bool> uses_pause_frames() const;

 private:
  std::string name_;
  UniqueFd socket_;
};

}  // namespace mrc
