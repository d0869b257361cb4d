// The Ethernet CRC-32, on which the invariant CRC (iCRC) of every packet is built. As in zlib, pass
// 0 as `sum` to start a CRC, or the result of the previous call to continue it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mrc::wire {

// The width of the vectors in which a processor multiplies without carries.
enum class ClmulWidth : uint8_t { kNone, k128, k256, k512 };
// This is the widest that this processor has. Only tests ask for a narrower one.
extern const ClmulWidth kWidestClmul;

// Memory that the caller will touch next. Computing a CRC leaves the memory bus idle, so for long
// data the functions below fetch as many bytes from these addresses as the data has. An address is
// only a hint, which need not be valid and does not affect the result.
struct Prefetch {
  const uint8_t* source = nullptr;
  const uint8_t* destination = nullptr;
};

uint32_t crc32(uint32_t sum, const uint8_t* data, size_t size);

// Copies the data and computes its CRC in one pass. The CRC matches the bytes that were stored,
// even if another thread is changing the source.
uint32_t copy_with_crc32(uint32_t sum, uint8_t* destination, const uint8_t* source, size_t size,
                         Prefetch next = {}, ClmulWidth width = kWidestClmul);

// A mask for the first 64 bytes of the data. The iCRC uses such a mask to count the header fields
// that switches may rewrite as all ones.
using CrcMask = std::array<uint8_t, 64>;

// Returns the CRC that the data would have with `ones` ORed over its first bytes. The data itself
// is not changed.
uint32_t masked_crc32(uint32_t sum, const uint8_t* data, size_t size, const CrcMask& ones,
                      Prefetch next = {}, ClmulWidth width = kWidestClmul);

// Stores at each of `ends` the masked_crc32() of the `size` bytes before that address.
void end_with_masked_crc32(uint32_t sum, std::span<uint8_t* const> ends, size_t size,
                           const CrcMask& ones);

}  // namespace mrc::wire
