#pragma once

#include <cstddef>
#include <cstdint>

namespace mrc::transport {

// Copies into memory that another thread may be watching. Unlike memcpy it stores each byte once,
// in ascending order, and never splits an aligned word of up to 8 bytes.
void place(uint8_t* destination, const uint8_t* source, size_t size);

// The function through which an engine's responders place a payload that needs no ordering. It is
// chosen once, when the engine is built.
struct Placer {
  // Returns the fastest form of place() that this processor can run.
  static Placer into_memory();

  void operator()(uint8_t* destination, const uint8_t* source, size_t size) const {
    function(destination, source, size, argument);
  }

  void (*function)(uint8_t* destination, const uint8_t* source, size_t size, void* argument);
  void* argument = nullptr;
};

}  // namespace mrc::transport
