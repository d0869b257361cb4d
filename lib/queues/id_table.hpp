// A table that issues ids, such as memory keys and QP numbers, and finds an object by its id in one
// array access.
//
// The ids have `Bits` bits, an even number up to 32. Each id is a counter's value, encrypted under
// a key, so a peer cannot work out one id from others, and an id is reused only after the counter
// has wrapped. Ids below 16 and the id of all ones are never issued, because such QP numbers are
// reserved. The table does not own the objects.
#pragma once

#include <sodium/crypto_shorthash_siphash24.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace mrc::transport {

// A 128-bit key of SipHash.
using IdKey = std::array<uint64_t, 2>;

template <typename T, unsigned Bits>
class IdTable {
 public:
  // The same seed gives the same ids, so that a test or a simulation can be replayed. A real device
  // calls set_key() with a secret key.
  explicit IdTable(uint64_t seed) : key_{seed, 0}, slots_(16) {}

  // Chooses the later ids. The ids that are in the table stay valid.
  void set_key(const IdKey& key) { key_ = key; }

  size_t size() const { return size_; }

  uint32_t insert(T* object) {
    return insert(object, [](uint32_t /*id*/) { return true; });
  }

  // Stores `object`, which must not be null, under a new id for which `wanted(id)` is true, and
  // returns the id. Ids are tried until a wanted id falls on a free slot. An id's low bits choose
  // its slot, so `wanted` must take one run of ids that are not all in use. Otherwise every slot
  // that a wanted id can fall on may be taken, and the search would never end.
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

  // Stores `object` under an id that another table has issued. This table must issue no ids, and
  // hold only ids that the other holds too.
  void insert_as(uint32_t id, T* object) {
    while (slots_[id & (slots_.size() - 1)].object != nullptr) grow();
    slots_[id & (slots_.size() - 1)] = {id, object};
    ++size_;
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

  // Encrypts the counter. No standard block cipher has blocks this short, so this is a Feistel
  // network with SipHash as its round function. A Feistel network is a permutation, so different
  // counts give different ids.
  uint32_t permuted(uint32_t count) const {
    constexpr unsigned kHalf = Bits / 2;
    constexpr uint32_t kMask = (1U << kHalf) - 1;
    constexpr uint64_t kRounds = 10;
    uint32_t left = (count >> kHalf) & kMask;
    uint32_t right = count & kMask;
    for (uint64_t round = 0; round < kRounds; ++round) {
      left ^= static_cast<uint32_t>(keyed_hash(round << 32 | right)) & kMask;
      std::swap(left, right);
    }
    return left << kHalf | right;
  }

  // libsodium's SipHash keeps no state, and needs no sodium_init().
  uint64_t keyed_hash(uint64_t value) const {
    static_assert(sizeof key_ == crypto_shorthash_siphash24_KEYBYTES);
    std::array<uint8_t, crypto_shorthash_siphash24_BYTES> hash{};
    crypto_shorthash_siphash24(hash.data(), reinterpret_cast<const uint8_t*>(&value), sizeof value,
                               reinterpret_cast<const uint8_t*>(key_.data()));
    return std::bit_cast<uint64_t>(hash);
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

  IdKey key_;
  uint32_t issued_ = 0;
  size_t size_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace mrc::transport
