// A completion queue (CQ): a ring of work completions, with the arming and notification of verbs.
// Polling a completion also frees slots in the work queue that the completion came from.
//
// On a device with one engine, callers must hold that engine's lock. On a device with several, QPs
// of different engines may complete into one CQ, so the CQ is built with `has_own_lock` and locks
// itself in each call.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <utility>

#include "base/non_movable.hpp"
#include "base/ring.hpp"

namespace mrc::transport {

// Counts the used slots of a send or receive queue. As on a NIC, a slot is free once its own
// completion or a later one has been polled, so a CQ as large as its work queues cannot overrun.
class QueueSlots {
 public:
  uint64_t posted() const { return posted_.load(std::memory_order_relaxed); }
  uint64_t in_use() const { return posted() - freed_.load(std::memory_order_relaxed); }

  // Takes a slot, and returns its index, which counts from 0 and never wraps. Only one thread at a
  // time may take slots, and only one may free them, but those two threads may differ.
  uint64_t take() {
    const uint64_t index = posted();
    take_before(index + 1);
    return index;
  }
  void take_before(uint64_t end) { posted_.store(end, std::memory_order_relaxed); }
  // Frees every slot up to and including `index`.
  void free_through(uint64_t index) { freed_.store(index + 1, std::memory_order_relaxed); }
  void reset() { posted_ = freed_ = 0; }

 private:
  friend class CompletionQueue;

  std::atomic<uint64_t> posted_ = 0;
  std::atomic<uint64_t> freed_ = 0;
  // The CQ keeps here the position of this queue's newest completion, under the CQ's lock.
  uint64_t newest_completion_ = 0;
};

class CompletionQueue : NonMovable {
 public:
  // kNotification is the completion event that arm() asked for. kOverrun comes once, when a
  // completion first finds the CQ full.
  enum class Event : uint8_t { kNotification, kOverrun };
  // The listener is called with the CQ's lock held, so it must not call the CQ.
  using Listener = std::function<void(Event)>;

  struct Polled {
    // poll() returned this many completions. The next two fields give the CQ's state at that time.
    size_t count = 0;
    bool overrun = false;
    bool armed = false;
    // This is set if the last completion polled was a successful send completion that left its send
    // queue empty. The program may then stop polling, and so stop running the engine, while the
    // peer still needs acknowledgements. The caller may keep the engine running a little longer.
    bool drained_a_send_queue = false;
  };

  // `capacity` is rounded up to a power of two.
  CompletionQueue(size_t capacity, Listener listener, bool has_own_lock = false)
      : entries_(capacity), listener_(std::move(listener)), has_own_lock_(has_own_lock) {}

  size_t capacity() const { return entries_.capacity(); }
  // Grows the CQ to at least `capacity` entries, and keeps its completions.
  void reserve(size_t capacity) {
    const auto held = lock();
    entries_.reserve(capacity);
  }
  size_t size() const {
    const auto held = lock();
    return entries_.size() - forgotten_;
  }
  bool empty() const { return has_own_lock_ ? size() == 0 : entries_.size() == forgotten_; }

  // Adds a completion which, once polled, frees `slots` up to and including `index`. Returns false
  // if the CQ has overrun. A CQ that has overrun accepts no more completions, but can still be
  // polled. `solicited` is the solicited-event bit of a received message.
  bool push(const ibv_wc& completion, QueueSlots& slots, uint64_t index, bool solicited = false);
  Polled poll(std::span<ibv_wc> completions) {
    if (!has_own_lock_ && entries_.empty()) return {0, overrun_, armed_ != Armed::kNo};
    return take(completions);
  }

  // Requests one notification, as ibv_req_notify_cq does.
  void arm(bool solicited_only);
  // If the CQ is armed, notifies the listener and disarms the CQ, without adding a completion. A CQ
  // that carries EV events needs this, because those events are stored elsewhere.
  void notify();
  // Drops the completions of a work queue that is being reset or destroyed. The cost does not
  // depend on how many completions other work queues have in the CQ.
  void forget(QueueSlots& slots);

 private:
  enum class Armed : uint8_t { kNo, kForSolicited, kForAny };

  struct Entry {
    ibv_wc completion;
    // This is null once forget() has dropped the completion.
    QueueSlots* slots;
    uint64_t index;
    // This is the position of the same work queue's previous completion.
    uint64_t previous;
  };

  Polled take(std::span<ibv_wc> completions);
  void append(const ibv_wc& completion, QueueSlots& slots, uint64_t index);
  // Frees the room of the dropped completions. Returns false if there are none.
  bool compact();

  std::unique_lock<std::mutex> lock() const {
    return has_own_lock_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
  }

  Ring<Entry> entries_;
  // Positions number all the entries that the CQ has ever had, from 1. This is the position of the
  // oldest entry in `entries_`, so an entry with a lower position is gone.
  uint64_t first_position_ = 1;
  // Counts the dropped completions that still take room in `entries_`.
  size_t forgotten_ = 0;
  Listener listener_;
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
  bool has_own_lock_;
  mutable std::mutex mutex_;
};

}  // namespace mrc::transport
