// An Ethernet frame in a flat buffer, and the interface of the pools that own such buffers. Through
// these types the protocol code handles frames without depending on DPDK.
#pragma once

#include <cstdint>
#include <span>

#include "base/non_movable.hpp"

namespace mrc::wire {

// The size of every buffer, in bytes: 4096 for the largest payload, and 256 for the headers and the
// iCRC.
constexpr size_t kFrameCapacity = 4352;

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
};

}  // namespace mrc::wire
