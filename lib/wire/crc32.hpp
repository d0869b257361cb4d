// The Ethernet CRC-32. As in zlib, a sum starts at 0 and each call continues the one before.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mrc::wire {

uint32_t crc32(uint32_t sum, const uint8_t* data, size_t size);

// Copies and sums in one pass. The sum is of the bytes stored, even if the source is changing.
uint32_t copy_with_crc32(uint32_t sum, uint8_t* destination, const uint8_t* source, size_t size);

}  // namespace mrc::wire
