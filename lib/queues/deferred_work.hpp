// The responder's records of work that has to wait for earlier packets.
//
// MRC packets arrive out of order, and the responder places each payload on arrival. A write with
// immediate must still complete in order. A QP from ibv_create_qp also keeps RC's ordering: the
// last bytes of a message must wait too, and a packet must not overwrite the bytes of a packet with
// a higher PSN. The records come from a fixed pool, which all QPs of an engine share and which can
// run out.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "queues/receive_queue.hpp"
#include "wire/psn.hpp"

namespace mrc::transport {

// With RC ordering, this many bytes at the end of a message are placed only after all earlier data,
// because programs poll the end of a message to learn that the whole message has arrived.
constexpr size_t kOrderedTail = 64;

// The record of one packet that has work left or bytes to protect. A packet with neither needs no
// record, even if it arrived out of order.
struct DeferredWork {
  // These are the record's neighbours in its DeferredList. The pool's free list uses `later` too.
  DeferredWork* earlier;
  DeferredWork* later;
  // This packet's payload is already in this range, which packets with lower PSNs must not write.
  // Both pointers are null if the payload needs no such protection.
  const uint8_t* placed_begin;
  const uint8_t* placed_end;
  wire::Psn psn;
  // `immediate` is valid, and is waiting to complete a receive.
  bool has_immediate;
  // This many bytes of `held` are waiting to be placed.
  uint8_t held_size;
  Immediate immediate;
  // The held bytes are the end of the packet's payload. This is their rkey and remote address,
  // which are checked again at placement, because the region may have been deregistered meanwhile.
  uint32_t held_key;
  uint64_t held_address;
  // The 7 extra bytes let the held range start on a word boundary, so that no word is torn.
  std::array<uint8_t, kOrderedTail + 7> held;
};

// An engine's supply of DeferredWork. The records are reserved at once but first written when
// needed, so an unused pool takes no physical memory.
class DeferredPool : NonMovable {
 public:
  static constexpr size_t kDefaultCapacity = 1 << 16;

  explicit DeferredPool(size_t capacity) { entries_.reserve(capacity); }

  // Returns null if the pool is empty.
  DeferredWork* take() {
    if (free_ != nullptr) return std::exchange(free_, free_->later);
    return entries_.size() < entries_.capacity() ? &entries_.emplace_back() : nullptr;
  }
  void give_back(DeferredWork* work) { work->later = std::exchange(free_, work); }

 private:
  std::vector<DeferredWork> entries_;
  DeferredWork* free_ = nullptr;
};

// The DeferredWork of one QP, as a linked list in PSN order.
class DeferredList : NonMovable {
 public:
  explicit DeferredList(DeferredPool& pool) : pool_(pool) {}
  ~DeferredList();

  // Returns the record with the lowest PSN, or null if the list is empty.
  DeferredWork* front() const { return front_; }
  // Inserts a blank record for `psn`, which must have none yet, and returns the record. Returns
  // null if the pool is empty.
  DeferredWork* insert(wire::Psn psn);
  // Gives front(), which must exist, back to the pool.
  void pop_front();

  // Records that the packet of `work` has filled this range, for place_around_later() to skip. Call
  // this at most once for each record.
  void mark_placed(DeferredWork& work, const uint8_t* begin, size_t size);
  // Places the bytes of packet `psn`, but skips the ranges that packets with higher PSNs have
  // filled.
  void place_around_later(wire::Psn psn, uint8_t* destination, const uint8_t* source,
                          size_t size) const;

 private:
  DeferredPool& pool_;
  DeferredWork* front_ = nullptr;
  DeferredWork* back_ = nullptr;
  // Counts the records that have a placed range. While there are none, placement needs no search.
  size_t placed_ranges_ = 0;
};

}  // namespace mrc::transport
