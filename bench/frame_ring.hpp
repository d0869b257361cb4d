// The ring of frames that stands in for a NIC's in the benchmarks.
#pragma once

#include <vector>

#include "wire/frame.hpp"

namespace mrc {

// Hands its buffers out in turn, so each has left the core's caches before its next use. The ring
// must be longer than the frames that are in use at once.
class FrameRing final : public wire::FramePool {
 public:
  explicit FrameRing(size_t frames) : bytes_(frames * wire::kFrameCapacity) {}

  bool allocate(std::span<wire::Frame> frames) override {
    for (wire::Frame& frame : frames) {
      frame = {&bytes_[next_], nullptr, 0};
      next_ += wire::kFrameCapacity;
      if (next_ == bytes_.size()) next_ = 0;
    }
    return true;
  }
  void release(std::span<const wire::Frame> /*frames*/) override {}

 private:
  std::vector<uint8_t> bytes_;
  size_t next_ = 0;
};

}  // namespace mrc
