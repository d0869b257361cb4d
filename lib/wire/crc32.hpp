// The Ethernet CRC-32, on which the invariant CRC (iCRC) of every packet is built. As in zlib, pass
// 0 as `sum` to start a CRC, or the result of the previous call to continue it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mrc::wire {

uint32_t crc32(uint32_t sum, const uint8_t* data, size_t size);

// Copies the data and computes its CRC in one pass. The CRC matches the bytes that were stored,
// even if another thread is changing the source.
uint32_t copy_with_crc32(uint32_t sum, uint8_t* destination, const uint8_t* source, size_t size);

// A mask for the first 64 bytes of the data. The iCRC uses such a mask to count the header fields
// that switches may rewrite as all ones.
using CrcMask = std::array<uint8_t, 64>;

// Returns the CRC that the data would have with `ones` ORed over its first bytes. The data itself
// is not changed.
//
// `prefetch` is a hint that does not affect the result: it points to `size` bytes that the caller
// will touch next, and need not be a valid address. Computing a CRC leaves the memory bus idle, so
// for long data the function may load those bytes into the cache meanwhile.
uint32_t masked_crc32(uint32_t sum, const uint8_t* data, size_t size, const CrcMask& ones,
                      const uint8_t* prefetch = nullptr);

}  // namespace mrc::wire
