#pragma once

#include <cstddef>
#include <cstdint>

namespace mrc::transport {

// Copies into memory that another thread may be watching. Unlike memcpy it stores each byte once,
// in ascending order, and never splits an aligned word of up to 8 bytes.
void place(uint8_t* destination, const uint8_t* source, size_t size);

}  // namespace mrc::transport
