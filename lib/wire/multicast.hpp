// The IPv6 multicast groups that neighbour discovery uses (RFC 4291), and the MAC addresses of
// those groups (RFC 2464).
#pragma once

#include <algorithm>

#include "wire/address.hpp"

namespace mrc::wire {

constexpr IpAddress kAllNodes{{0xFF, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

// Returns the group on which a host listens for neighbour solicitations about `address`.
inline IpAddress solicited_node_group(const IpAddress& address) {
  IpAddress group{{0xFF, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xFF}};
  std::copy_n(&address.bytes[13], 3, &group.bytes[13]);
  return group;
}

inline MacAddress multicast_mac(const IpAddress& group) {
  MacAddress mac{{0x33, 0x33}};
  std::copy_n(&group.bytes[12], 4, &mac.bytes[2]);
  return mac;
}

}  // namespace mrc::wire
