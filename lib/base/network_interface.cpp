#include "base/network_interface.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <utility>

namespace mrc {
namespace {

std::optional<ifreq> query_interface(const UniqueFd& socket, const std::string& name,
                                     unsigned long command, void* data = nullptr) {
  ifreq request{};
  if (name.size() >= sizeof request.ifr_name) return std::nullopt;
  name.copy(request.ifr_name, name.size());
  request.ifr_data = static_cast<char*>(data);
  if (ioctl(socket.get(), command, &request) != 0) return std::nullopt;
  return request;
}

}  // namespace

NetworkInterface::NetworkInterface(std::string name)
    : name_(std::move(name)),
      socket_(UniqueFd::from([] { return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); })) {}

std::optional<int> NetworkInterface::index() const {
  const auto reply = query_interface(socket_, name_, SIOCGIFINDEX);
  return reply ? std::optional(reply->ifr_ifindex) : std::nullopt;
}

std::optional<uint32_t> NetworkInterface::mtu() const {
  const auto reply = query_interface(socket_, name_, SIOCGIFMTU);
  return reply ? std::optional<uint32_t>(reply->ifr_mtu) : std::nullopt;
}

std::optional<std::array<uint8_t, 6>> NetworkInterface::ethernet_address() const {
  const auto reply = query_interface(socket_, name_, SIOCGIFHWADDR);
  if (!reply || reply->ifr_hwaddr.sa_family != ARPHRD_ETHER) return std::nullopt;
  std::array<uint8_t, 6> address{};
  std::memcpy(address.data(), reply->ifr_hwaddr.sa_data, address.size());
  return address;
}

bool NetworkInterface::is_enabled() const {
  const auto reply = query_interface(socket_, name_, SIOCGIFFLAGS);
  return reply && (reply->ifr_flags & IFF_UP) != 0;
}

std::optional<bool> NetworkInterface::has_carrier() const {
  ethtool_value link{ETHTOOL_GLINK, 0};
  if (!query_interface(socket_, name_, SIOCETHTOOL, &link)) return std::nullopt;
  return link.data != 0;
}

bool NetworkInterface::is_running() const {
  const auto reply = query_interface(socket_, name_, SIOCGIFFLAGS);
  return reply && (reply->ifr_flags & IFF_RUNNING) != 0;
}

std::optional<uint32_t> NetworkInterface::speed_mbps() const {
  ethtool_cmd settings{};
  settings.cmd = ETHTOOL_GSET;
  if (!query_interface(socket_, name_, SIOCETHTOOL, &settings)) return std::nullopt;
  const uint32_t speed = ethtool_cmd_speed(&settings);
  return speed != static_cast<uint32_t>(SPEED_UNKNOWN) ? std::optional(speed) : std::nullopt;
}

std::optional<bool> NetworkInterface::uses_pause_frames() const {
  ethtool_pauseparam pause{};
  pause.cmd = ETHTOOL_GPAUSEPARAM;
  if (!query_interface(socket_, name_, SIOCETHTOOL, &pause)) return std::nullopt;
  return pause.rx_pause != 0 || pause.tx_pause != 0;
}

}  // namespace mrc
