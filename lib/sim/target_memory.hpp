// The memory that simulated flows write to. No real memory is behind it, because a large simulation
// moves terabytes. Each flow has a range of made-up addresses, which must never be dereferenced. A
// payload that an engine would copy there is passed to the Check function instead.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "base/non_movable.hpp"
#include "queues/placement.hpp"

namespace mrc::sim {

class TargetMemory : NonMovable {
 public:
  // `offset` is the payload's destination, in bytes from the start of the flow's range.
  using Check = std::function<void(size_t flow, uint64_t offset, std::span<const uint8_t> payload)>;

  // `flows` is the number of flows, which are numbered from 0.
  TargetMemory(size_t flows, Check check)
      : offset_bits_(62 - static_cast<int>(std::bit_width(flows))), check_(std::move(check)) {}

  // Returns the size of each flow's range in bytes. Even with a million flows that is 4 TiB, which
  // no simulation runs long enough to fill.
  uint64_t range_size() const { return uint64_t{1} << offset_bits_; }
  uint8_t* range_of(size_t flow) const {
    return reinterpret_cast<uint8_t*>(uintptr_t{flow + 1} << offset_bits_);
  }

  // Returns the hook that an engine calls in place of copying a payload to its destination.
  transport::Placer placer() { return {place, this}; }

 private:
  static void place(uint8_t* destination, const uint8_t* source, size_t size, void* memory) {
    const auto& self = *static_cast<TargetMemory*>(memory);
    const auto address = reinterpret_cast<uintptr_t>(destination);
    self.check_((address >> self.offset_bits_) - 1, address & (self.range_size() - 1),
                {source, size});
  }

  // An address has the offset in this many low bits. Above them is the flow's number plus 1, so
  // that no range starts at null.
  int offset_bits_;
  Check check_;
};

}  // namespace mrc::sim
