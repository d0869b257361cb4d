// Functions on the scatter and gather lists of work requests.
#pragma once

#include <algorithm>
#include <span>

#include "queues/memory_region.hpp"

namespace mrc::transport {

// A work request may have at most this many scatter or gather elements.
constexpr uint32_t kMaxSges = 32;

using SgeList = std::span<const ibv_sge>;

inline uint64_t length_of(SgeList list) {
  uint64_t length = 0;
  for (const ibv_sge& element : list) length += element.length;
  return length;
}

// Returns the element's memory, or null unless the element lies in the region of its key, and that
// region belongs to `domain` and grants all of `rights`.
inline uint8_t* locate(const MemoryTable& memory, DomainId domain, unsigned rights,
                       const ibv_sge& element) {
  const MemoryRegion* region = memory.find(element.lkey);
  return region != nullptr ? region->locate(domain, rights, element.addr, element.length) : nullptr;
}

// Calls `visit` with the part of each element that holds some of the `size` bytes from `offset` on.
// Returns false as soon as `visit` does, and also if the list is too short.
template <typename Visit>
bool each_part(SgeList list, uint64_t offset, size_t size, Visit visit) {
  for (const ibv_sge& element : list) {
    if (size == 0) break;
    if (offset >= element.length) {
      offset -= element.length;
      continue;
    }
    const auto length = static_cast<uint32_t>(std::min<uint64_t>(size, element.length - offset));
    if (!visit(ibv_sge{element.addr + offset, length, element.lkey})) return false;
    size -= length;
    offset = 0;
  }
  return size == 0;
}

}  // namespace mrc::transport
