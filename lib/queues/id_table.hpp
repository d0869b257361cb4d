// A table that issues ids, such as memory keys and QP numbers, and finds an object by its id in one
// array access.
//
// The ids have `Bits` bits, an even number up to 32, and are hard for a peer to guess. They are a
// permutation of a counter, chosen by `secret`, so an id is reused only after the counter has
// wrapped. Ids below 16 and the id of all ones are never issued, because such QP numbers are
// reserved. The table does not own the objects.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/random.hpp"

namespace mrc::transport {

template <typename T, unsigned Bits>
class IdTable {
 public:
  explicit IdTable(uint64_t secret) : secret_(secret), slots_(16) {}

  size_t size() const { return size_; }

  uint32_t insert(T* object) {
    return insert(object, [](uint32_t /*id*/) { return true; });
  }

  // Stores `object`, which must not be null, under a new id for which `wanted(id)` is true, and
  // returns the id. Ids are tried until a wanted id falls on a free slot. An id's low bits choose
  // its slot, so `wanted` must judge only the high bits. Otherwise every slot that a wanted id can
  // fall on may be taken, and the search would never end.
  template <typename Predicate>
  uint32_t insert(T* object, Predicate wanted) {
    if (2 * (size_ + 1) > slots_.size()) grow();
    for (;;) {
      const uint32_t id = permuted(issued_++);
      Slot& slot = slots_[id & (slots_.size() - 1)];
      if (slot.object != nullptr || id < kFirstUnreserved || id == kAllOnes || !wanted(id))
        continue;
      slot = {id, object};
      ++size_;
      return id;
    }
  }

  // `id` must be in the table.
  void erase(uint32_t id) {
    slots_[id & (slots_.size() - 1)] = {};
    --size_;
  }

  // Calls `visit` for the objects in `count` slots, starting at slot `first`, and returns whether
  // more slots follow. To walk the table in pieces, start at 0 and add `count` each time. If the
  // table grows between two pieces, an object may be visited twice.
  template <typename Visit>
  bool each(size_t first, size_t count, Visit visit) const {
    for (size_t place = first; place < slots_.size() && place - first < count; ++place) {
      if (slots_[place].object != nullptr) visit(*slots_[place].object);
    }
    return slots_.size() - std::min(first, slots_.size()) > count;
  }

  // Returns null if no object has this id.
  T* find(uint32_t id) const {
    const Slot& slot = slots_[id & (slots_.size() - 1)];
    return slot.id == id ? slot.object : nullptr;
  }

 private:
  static constexpr uint32_t kFirstUnreserved = 16;
  static constexpr uint32_t kAllOnes = (uint64_t{1} << Bits) - 1;

  struct Slot {
    uint32_t id = 0;
    T* object = nullptr;
  };

  // Turns the counter into an id. A Feistel network is a permutation whatever its round function,
  // so different counts give different ids.
  uint32_t permuted(uint32_t count) const {
    constexpr unsigned kHalf = Bits / 2;
    constexpr uint32_t kMask = (1U << kHalf) - 1;
    uint32_t left = (count >> kHalf) & kMask;
    uint32_t right = count & kMask;
    for (uint64_t round = 0; round < 8; ++round) {
      left ^= static_cast<uint32_t>(mix(secret_ ^ mix(round << 32 | right))) & kMask;
      std::swap(left, right);
    }
    return left << kHalf | right;
  }

  // Doubling causes no collision: ids that differ in their low n bits differ in their low n + 1
  // bits.
  void grow() {
    std::vector<Slot> larger(2 * slots_.size());
    for (const Slot& slot : slots_) {
      if (slot.object != nullptr) larger[slot.id & (larger.size() - 1)] = slot;
    }
    slots_.swap(larger);
  }

  uint64_t secret_;
  uint32_t issued_ = 0;
  size_t size_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace mrc::transport
