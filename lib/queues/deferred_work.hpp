#pragma once

#include <array>
#include <utility>
#include <vector>

#include "queues/receive_queue.hpp"
#include "wire/psn.hpp"

namespace mrc::transport {

// In ordered mode, this many bytes at the end of a message wait for everything before them.
constexpr size_t kOrderedTail = 64;

// What is left to do, or to remember, for a packet that came before its turn.
struct DeferredWork {
  DeferredWork* earlier;
  DeferredWork* later;
  // Bytes already placed, which earlier packets must leave alone.
  const uint8_t* placed_begin;
  const uint8_t* placed_end;
  wire::Psn psn;
  bool has_immediate;
  uint8_t held_size;
  Immediate immediate;
  uint32_t held_key;
  uint64_t held_address;
  std::array<uint8_t, kOrderedTail + 7> held;  // starts on a word boundary, so no word is torn
};

// A device's supply of DeferredWork. Its pages stay untouched until they are needed.
class DeferredPool : NonMovable {
 public:
  static constexpr size_t kDefaultCapacity = 1 << 16;

  explicit DeferredPool(size_t capacity) { entries_.reserve(capacity); }

  DeferredWork* take() {
    if (free_ != nullptr) return std::exchange(free_, free_->later);
    return entries_.size() < entries_.capacity() ? &entries_.emplace_back() : nullptr;
  }
  void give_back(DeferredWork* work) { work->later = std::exchange(free_, work); }

 private:
  std::vector<DeferredWork> entries_;
  DeferredWork* free_ = nullptr;
};

// One QP's DeferredWork, in PSN order.
class DeferredList : NonMovable {
 public:
  explicit DeferredList(DeferredPool& pool) : pool_(pool) {}
  ~DeferredList();

  DeferredWork* front() const { return front_; }
  // A blank entry in its place, or null if the pool is empty.
  DeferredWork* insert(wire::Psn psn);
  void pop_front();

  void mark_placed(DeferredWork& work, const uint8_t* begin, size_t size);
  // Places the bytes of packet `psn`, except where a later packet already has.
  void place_around_later(wire::Psn psn, uint8_t* destination, const uint8_t* source,
                          size_t size) const;

 private:
  DeferredPool& pool_;
  DeferredWork* front_ = nullptr;
  DeferredWork* back_ = nullptr;
  size_t placed_ranges_ = 0;
};

}  // namespace mrc::transport
