// A binary min-heap of deadlines, with at most one deadline for each owner. An owner is an object
// with a timer, such as a QP. Each owner has a member `timer_slot`, at first kUnarmed, in which the
// heap keeps the owner's position.
//
// An armed timer can be moved only to an earlier time. If the owner's real deadline has become
// later, the timer therefore fires too soon. The owner must then check the time, and arm the timer
// again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/time.hpp"

namespace mrc::engine {

template <typename Owner>
class TimerHeap {
 public:
  static constexpr size_t kUnarmed = SIZE_MAX;

  // Makes room for this many owners, so that arm_by() never allocates.
  void reserve(size_t owners) {
    if (owners > entries_.capacity()) entries_.reserve(2 * owners);
  }
  Instant earliest() const { return entries_.empty() ? kNever : entries_[0].due; }

  // Makes the owner's timer fire no later than `due`. An earlier deadline stays, because a QP
  // postpones its deadline with nearly every ACK, and one early firing costs less than all those
  // moves. A `due` of kNever changes nothing.
  void arm_by(Owner& owner, Instant due) {
    if (owner.timer_slot != kUnarmed) {
      if (due < entries_[owner.timer_slot].due) sift_up(owner.timer_slot, {due, &owner});
    } else if (due != kNever) {
      entries_.emplace_back();
      sift_up(entries_.size() - 1, {due, &owner});
    }
  }

  // Disarms the earliest timer, and returns its owner. The heap must not be empty.
  Owner& pop() {
    Owner& owner = *entries_[0].owner;
    const Entry last = entries_.back();
    entries_.pop_back();
    if (!entries_.empty()) sift_down(last);
    owner.timer_slot = kUnarmed;
    return owner;
  }

  // Disarms the owner's timer, if it is armed. Call this before the owner is destroyed.
  void cancel(Owner& owner) {
    if (owner.timer_slot == kUnarmed) return;
    sift_up(owner.timer_slot, {Instant::min(), &owner});
    pop();
  }

 private:
  struct Entry {
    Instant due;
    Owner* owner;
  };

  void put(size_t slot, const Entry& entry) {
    entries_[slot] = entry;
    entry.owner->timer_slot = slot;
  }

  void sift_up(size_t slot, Entry entry) {
    for (; slot > 0 && entry.due < entries_[(slot - 1) / 2].due; slot = (slot - 1) / 2) {
      put(slot, entries_[(slot - 1) / 2]);
    }
    put(slot, entry);
  }

  // Puts `entry` at the root, and moves it down to its place.
  void sift_down(Entry entry) {
    size_t slot = 0;
    for (size_t child = 1; child < entries_.size(); slot = child, child = 2 * slot + 1) {
      if (child + 1 < entries_.size() && entries_[child + 1].due < entries_[child].due) ++child;
      if (entry.due <= entries_[child].due) break;
      put(slot, entries_[child]);
    }
    put(slot, entry);
  }

  std::vector<Entry> entries_;
};

}  // namespace mrc::engine
