#pragma once

#include <cstdint>
#include <span>

#include "base/non_movable.hpp"

namespace mrc::wire {

// Every buffer holds this much: a full payload behind the longest headers.
constexpr size_t kFrameCapacity = 4352;

// One Ethernet frame, without its FCS, in a buffer that belongs to a FramePool.
struct Frame {
  uint8_t* data;
  void* handle;  // the pool's own
  uint32_t size;

  std::span<const uint8_t> bytes() const { return {data, size}; }
};

// Called once per burst.
class FramePool : NonMovable {
 public:
  virtual ~FramePool() = default;

  // Fills every entry, or none and returns false.
  virtual bool allocate(std::span<Frame> frames) = 0;
  virtual void release(std::span<const Frame> frames) = 0;
};

}  // namespace mrc::wire
