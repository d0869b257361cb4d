// Placement is the copy of a received payload into the program's memory. Programs poll that memory
// to see a write arrive, so the order of the stores matters, and memcpy promises no order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mrc::transport {

// Copies into memory that another thread may be reading. Each byte is stored once, in ascending
// order, and no aligned word of up to 8 bytes is split between two stores.
void place(uint8_t* destination, const uint8_t* source, size_t size);

// Returns whether a region is so large that its bytes will have left the caches before they are
// written again. An ordinary store must then first read its cache line from memory.
bool exceeds_caches(uint64_t region_size);

// The function through which an engine's responders copy payloads: into_memory(), unless the
// simulator supplies its own. A write that keeps RC's ordering, into a region without relaxed
// ordering, bypasses the Placer and uses DeferredList::place_around_later().
struct Placer {
  // Returns the fastest form of place() that this processor can run.
  static Placer into_memory();

  void operator()(uint8_t* destination, const uint8_t* source, size_t size) const {
    function(destination, source, size, argument);
  }

  using Function = void(uint8_t* destination, const uint8_t* source, size_t size, void* argument);
  Function* function;
  // This is passed to `function` unchanged.
  void* argument = nullptr;
  // If set, this copies all but the last 64 bytes or more with non-temporal stores, and returns how
  // many bytes it has copied.
  size_t (*stream_start)(uint8_t* destination, const uint8_t* source, size_t size) = nullptr;
};

// Places payloads with non-temporal stores, which bypass the caches and may become visible in any
// order. The end of each payload is held back until a fence has passed. The fence waits for memory,
// so several payloads share one.
class StreamingPlacer {
 public:
  explicit StreamingPlacer(Placer placer) : placer_(placer) {}

  // `source` must stay valid, and nothing else may be placed or acknowledged, until finish().
  void add(uint8_t* destination, const uint8_t* source, size_t size);
  // Places the ends of the payloads, in the order in which they were added.
  void finish();

 private:
  struct End {
    uint8_t* destination;
    const uint8_t* source;
    size_t size;
  };

  Placer placer_;
  size_t count_ = 0;
  std::array<End, 32> ends_{};
};

}  // namespace mrc::transport
