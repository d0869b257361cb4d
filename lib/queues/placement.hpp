// Placement is the copy of a received payload into the program's memory. Programs poll that memory
// to see a write arrive, so the order of the stores matters, and memcpy promises no order.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mrc::transport {

// Copies into memory that another thread may be reading. Each byte is stored once, in ascending
// order, and no aligned word of up to 8 bytes is split between two stores.
void place(uint8_t* destination, const uint8_t* source, size_t size);

// The function through which an engine's responders copy payloads: into_memory(), unless the
// simulator supplies its own. A write that keeps RC's ordering, into a region without relaxed
// ordering, bypasses the Placer and uses DeferredList::place_around_later().
struct Placer {
  // Returns the fastest form of place() that this processor can run.
  static Placer into_memory();

  void operator()(uint8_t* destination, const uint8_t* source, size_t size) const {
    function(destination, source, size, argument);
  }

  void (*function)(uint8_t* destination, const uint8_t* source, size_t size, void* argument);
  // This is passed to `function` unchanged.
  void* argument = nullptr;
};

}  // namespace mrc::transport
