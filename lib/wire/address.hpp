// MAC and IP addresses. Both types hold their bytes in network order and need no alignment, so they
// also serve as fields of packet headers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mrc::wire {

struct MacAddress {
  std::array<uint8_t, 6> bytes;

  static constexpr MacAddress broadcast() { return {{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}}; }
  static std::optional<MacAddress> parse(std::string_view text);
  std::string to_string() const;
  bool is_unicast() const { return (bytes[0] & 1) == 0; }
  bool operator==(const MacAddress&) const = default;
};

// An IPv6 address, or an IPv4 address in its mapped form (::ffff:a.b.c.d). The 16 bytes are also
// the RoCEv2 GID of that address.
struct IpAddress {
  std::array<uint8_t, 16> bytes;

  using V4 = std::array<uint8_t, 4>;

  static constexpr IpAddress from_v4(V4 v4) {
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, v4[0], v4[1], v4[2], v4[3]}};
  }
  static std::optional<IpAddress> parse(std::string_view text);

  // The result has meaning only if is_v4() is true.
  V4 v4() const { return __builtin_bit_cast(std::array<V4, 4>, bytes)[3]; }
  bool is_v4() const {
    const auto words = __builtin_bit_cast(std::array<uint32_t, 4>, bytes);
    return (words[0] | words[1]) == 0 && words[2] == 0xFFFF0000;
  }
  bool is_unicast() const;
  std::string to_string() const;
  // Returns all eight groups in full, as sysfs shows a GID.
  std::string to_gid_string() const;
  bool operator==(const IpAddress& other) const {
    return __builtin_bit_cast(__uint128_t, bytes) == __builtin_bit_cast(__uint128_t, other.bytes);
  }
};

// Returns the fe80:: address that a host derives from its MAC address (modified EUI-64).
IpAddress link_local_address(const MacAddress& mac);

}  // namespace mrc::wire
