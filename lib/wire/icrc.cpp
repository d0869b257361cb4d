#include "wire/icrc.hpp"

#include <initializer_list>

#include "wire/network_headers.hpp"
#include "wire/transport_headers.hpp"

namespace mrc::wire {
namespace {

// The CRC of the eight 0xFF bytes that stand in for InfiniBand's local route header (LRH).
constexpr uint32_t kSumOfAbsentLrh = 0x2144DF1C;

// The bits that switches may rewrite count as ones.
constexpr CrcMask variant_bits(size_t ip_size, std::initializer_list<size_t> ip_bytes) {
  CrcMask mask{};
  for (const size_t byte : ip_bytes) mask[byte] = 0xFF;
  mask[ip_size + offsetof(UdpHeader, checksum)] = 0xFF;
  mask[ip_size + offsetof(UdpHeader, checksum) + 1] = 0xFF;
  mask[ip_size + sizeof(UdpHeader) + offsetof(Bth, variant)] = 0xFF;
  if (ip_size == sizeof(Ipv6Header)) mask[0] = 0x0F;
  return mask;
}

// IPv4's variant bytes are the traffic class, the TTL and the checksum. IPv6's are the traffic
// class, the flow label and the hop limit.
constexpr CrcMask kIpv4Mask = variant_bits(sizeof(Ipv4Header), {1, 8, 10, 11});
constexpr CrcMask kIpv6Mask = variant_bits(sizeof(Ipv6Header), {1, 2, 3, 7});

}  // namespace

uint32_t icrc(const uint8_t* ip_header, size_t size, Prefetch next) {
  return masked_crc32(kSumOfAbsentLrh, ip_header, size,
                      ip_header[0] >> 4 == 4 ? kIpv4Mask : kIpv6Mask, next);
}

void end_with_icrc(std::span<uint8_t* const> ends, size_t size, bool ipv4) {
  end_with_masked_crc32(kSumOfAbsentLrh, ends, size, ipv4 ? kIpv4Mask : kIpv6Mask);
}

}  // namespace mrc::wire
