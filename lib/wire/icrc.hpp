// The invariant CRC (iCRC) that ends every MRC packet. As in RoCEv2, the iCRC covers the packet
// from the IP header on, with the fields that switches may rewrite counted as all ones. An outer
// SRv6 header is not covered.
#pragma once

#include <cstddef>
#include <cstdint>

#include "wire/crc/crc32.hpp"

namespace mrc::wire {

// Returns the iCRC of the `size` bytes at `ip_header`. Those bytes must reach at least to the end
// of the BTH, and must not include the iCRC itself. crc32() can continue the result over more
// bytes. On the wire the iCRC's least significant byte comes first.
uint32_t icrc(const uint8_t* ip_header, size_t size, Prefetch next = {});

// Stores at each of `ends` the iCRC of the `size` bytes before that address.
void end_with_icrc(std::span<uint8_t* const> ends, size_t size, bool ipv4);

}  // namespace mrc::wire
