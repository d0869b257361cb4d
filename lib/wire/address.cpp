#include "wire/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <charconv>

namespace mrc::wire {

std::optional<MacAddress> MacAddress::parse(std::string_view text) {
  MacAddress mac{};
  if (text.size() != 3 * mac.bytes.size() - 1) return std::nullopt;
  for (size_t i = 0; i < mac.bytes.size(); ++i) {
    const char* digits = text.data() + 3 * i;
    if (i > 0 && digits[-1] != ':' && digits[-1] != '-') return std::nullopt;
    if (std::from_chars(digits, digits + 2, mac.bytes[i], 16).ptr != digits + 2)
      return std::nullopt;
  }
  return mac;
}

std::string MacAddress::to_string() const {
  return fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", bytes[0], bytes[1], bytes[2],
                     bytes[3], bytes[4], bytes[5]);
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  const std::string terminated(text);
  if (V4 v4{}; inet_pton(AF_INET, terminated.c_str(), v4.data()) == 1) return from_v4(v4);
  if (IpAddress v6{}; inet_pton(AF_INET6, terminated.c_str(), v6.bytes.data()) == 1) return v6;
  return std::nullopt;
}

bool IpAddress::is_unicast() const {
  if (is_v4()) return v4() != V4{} && v4()[0] < 224;
  return *this != IpAddress{} && bytes[0] != 0xFF;
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (is_v4()) return inet_ntop(AF_INET, v4().data(), text.data(), text.size());
  return inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::string IpAddress::to_gid_string() const {
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 2)
    text += fmt::format("{}{:02x}{:02x}", i > 0 ? ":" : "", bytes[i], bytes[i + 1]);
  return text;
}

IpAddress link_local_address(const MacAddress& mac) {
  const auto& b = mac.bytes;
  return {{0xFE, 0x80, 0, 0, 0, 0, 0, 0, static_cast<uint8_t>(b[0] ^ 2), b[1], b[2], 0xFF, 0xFE,
           b[3], b[4], b[5]}};
}

}  // namespace mrc::wire
