// The Ethernet CRC-32. As in zlib, a sum starts at 0 and each call continues the one before.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mrc::wire {

uint32_t crc32(uint32_t sum, const uint8_t* data, size_t size);

// Copies and sums in one pass. The sum is of the bytes stored, even if the source is changing.
uint32_t copy_with_crc32(uint32_t sum, uint8_t* destination, const uint8_t* source, size_t size);

// The sum that the data would have with `ones` ORed over its start. Summing leaves the memory bus
// idle, so a long sum also fetches as many bytes from `warm`, which need not be valid.
using CrcMask = std::array<uint8_t, 64>;
uint32_t masked_crc32(uint32_t sum, const uint8_t* data, size_t size, const CrcMask& ones,
                      const uint8_t* warm = nullptr);

}  // namespace mrc::wire
