#pragma once

#include <cstddef>
#include <cstdint>

namespace mrc::wire {

// The invariant CRC of `size` bytes from an (inner) IP header on, which must reach past the BTH.
// crc32() continues it. On the wire it stands least significant byte first.
uint32_t icrc(const uint8_t* ip_header, size_t size, const uint8_t* warm = nullptr);

}  // namespace mrc::wire
