#include "wire/icrc.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "wire/crc32.hpp"
#include "wire/network_headers.hpp"
#include "wire/transport_headers.hpp"

namespace mrc::wire {
namespace {

// The sum of the eight 0xFF bytes that stand in for InfiniBand's local route header.
constexpr uint32_t kSumOfAbsentLrh = 0x2144DF1C;

using Mask = std::array<uint8_t, 64>;

// The bits that switches may rewrite count as ones.
constexpr Mask variant_bits(size_t ip_size, std::initializer_list<size_t> ip_bytes) {
  Mask mask{};
  for (const size_t byte : ip_bytes) mask[byte] = 0xFF;
  mask[ip_size + offsetof(UdpHeader, checksum)] = 0xFF;
  mask[ip_size + offsetof(UdpHeader, checksum) + 1] = 0xFF;
  mask[ip_size + sizeof(UdpHeader) + offsetof(Bth, variant)] = 0xFF;
  if (ip_size == sizeof(Ipv6Header)) mask[0] = 0x0F;
  return mask;
}

constexpr Mask kIpv4Mask = variant_bits(sizeof(Ipv4Header), {1, 8, 10, 11});
constexpr Mask kIpv6Mask = variant_bits(sizeof(Ipv6Header), {1, 2, 3, 7});

}  // namespace

uint32_t icrc(const uint8_t* ip_header, size_t size) {
  // Room for a small packet whole; of a large one, as much as leaves whole blocks for the rest.
  alignas(64) std::array<uint8_t, 192> head;
  const size_t head_size = size <= head.size() ? size : 64 + (size - 64) % 128;
  if (head_size < sizeof(Mask)) std::memset(head.data(), 0, sizeof(Mask));
  std::memcpy(head.data(), ip_header, head_size);
  const Mask& mask = ip_header[0] >> 4 == 4 ? kIpv4Mask : kIpv6Mask;
  for (size_t i = 0; i < mask.size(); ++i) head[i] |= mask[i];
  return crc32(crc32(kSumOfAbsentLrh, head.data(), head_size), ip_header + head_size,
               size - head_size);
}

}  // namespace mrc::wire
