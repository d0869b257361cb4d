// An Ethernet frame in a flat buffer, and the interface of the pools that own such buffers. Through
// these types the protocol code handles frames without depending on DPDK.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "base/non_movable.hpp"

namespace mrc::wire {

// The size of every buffer, in bytes: 4096 for the largest payload, and 256 for the headers and the
// iCRC.
constexpr size_t kFrameCapacity = 4352;

// Starts to load the three cache lines that hold a frame's headers.
inline void prefetch_headers(const uint8_t* frame) {
  __builtin_prefetch(frame);
  __builtin_prefetch(frame + 64);
  __builtin_prefetch(frame + 128);
}

// Also takes those lines from the other cores' caches, which a store would have to wait for.
inline void prefetch_headers_for_writing(const uint8_t* frame) {
#if defined(__x86_64__)
  // The builtin gives this instruction only with -mprfchw. Processors that lack it ignore it.
  asm("prefetchw (%0); prefetchw 64(%0); prefetchw 128(%0)" : : "r"(frame));
#else
  for (const size_t offset : {0, 64, 128}) __builtin_prefetch(frame + offset, 1);
#endif
}

// One Ethernet frame, without its FCS, in a buffer that belongs to a FramePool.
struct Frame {
  uint8_t* data;
  // The pool's own reference to the buffer, such as a DPDK mbuf. Only the pool interprets it.
  void* handle;
  // The length of the frame in bytes, which is at most kFrameCapacity.
  uint32_t size;

  std::span<const uint8_t> bytes() const { return {data, size}; }
};

// A source of frame buffers. Callers allocate and release a burst at a time, to spread the cost of
// the virtual call.
class FramePool : NonMovable {
 public:
  virtual ~FramePool() = default;

  // Sets `data` and `handle` in every entry of `frames`, or else allocates nothing and returns
  // false. A pool may refuse more than one burst. The caller sets `size` once it has written the
  // frame.
  virtual bool allocate(std::span<Frame> frames) = 0;
  virtual void release(std::span<const Frame> frames) = 0;
  // Returns whether received frames lie in another process's memory. They are then read-only, and
  // may change at any time, so a header must be copied before it is checked.
  virtual bool receives_in_place() const { return false; }
};

}  // namespace mrc::wire
