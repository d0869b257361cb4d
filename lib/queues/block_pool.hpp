// Memory for the nodes of std::list, std::map and std::set, so that the data path can use those
// containers without calling the heap. Only reserve() allocates. A block is first written when it
// is needed, and freed blocks are reused first, so the pool takes only as much physical memory as
// its peak use.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/non_movable.hpp"

namespace mrc::transport {

// Each block holds one node with a `Value`, or with anything smaller.
template <typename Value>
class BlockPool : NonMovable {
 public:
  // The allocator to give to a container. Nothing is checked: the pool's owner must keep the
  // containers' elements, in all, within the number that it has reserved.
  template <typename T>
  struct Allocator {
    using value_type = T;

    explicit Allocator(BlockPool& owner) : pool(&owner) {}
    template <typename Other>
    explicit Allocator(const Allocator<Other>& other) : pool(other.pool) {}
    bool operator==(const Allocator&) const = default;

    T* allocate(size_t /*one*/) {
      static_assert(sizeof(T) <= sizeof(Block));
      static_assert(alignof(T) <= alignof(Block));
      return reinterpret_cast<T*>(pool->take());
    }
    void deallocate(T* node, size_t /*one*/) { pool->give_back(reinterpret_cast<Block*>(node)); }

    BlockPool* pool;
  };

  // Grows the pool to at least `blocks` blocks. The blocks in use stay where they are.
  void reserve(size_t blocks) {
    if (blocks <= capacity_) return;
    const size_t added = std::max(blocks - capacity_, capacity_ / 4);
    std::vector<Block> chunk;
    chunk.reserve(added);
    chunks_.push_back(std::move(chunk));
    capacity_ += added;
  }

 private:
  // A tree node has three links and a colour besides its value.
  union Block {
    Block* next_free;
    std::array<std::byte, sizeof(Value) + 4 * sizeof(void*)> bytes;
  };

  Block* take() {
    if (free_ != nullptr) return std::exchange(free_, free_->next_free);
    if (chunks_[filling_].size() == chunks_[filling_].capacity()) ++filling_;
    return &chunks_[filling_].emplace_back();
  }
  void give_back(Block* block) { block->next_free = std::exchange(free_, block); }

  // A chunk's size counts the blocks that have ever been used. `filling_` is the index of the chunk
  // that supplies the next unused block.
  std::vector<std::vector<Block>> chunks_;
  size_t filling_ = 0;
  size_t capacity_ = 0;
  Block* free_ = nullptr;
};

}  // namespace mrc::transport
