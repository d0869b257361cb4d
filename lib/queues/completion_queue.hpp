// A completion queue (CQ): a ring of work completions, with the arming and notification of verbs.
// Polling a completion also frees slots in the work queue that the completion came from.
//
// The lock of the engine that feeds the CQ guards the CQ. On a device with several engines, the CQ
// also has a lock of its own.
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

  // One thread at a time takes slots, and one at a time frees them.
  uint64_t take() {
    const uint64_t index = posted();
    posted_.store(index + 1, std::memory_order_relaxed);
    return index;
  }
  void free_through(uint64_t index) { freed_.store(index + 1, std::memory_order_relaxed); }
  void reset() { posted_ = freed_ = 0; }

 private:
  std::atomic<uint64_t> posted_ = 0;
  std::atomic<uint64_t> freed_ = 0;
};

class CompletionQueue : NonMovable {
 public:
  enum class Event : uint8_t { kNotification, kOverrun };
  using Listener = std::function<void(Event)>;

  struct Polled {
    size_t count = 0;
    bool overrun = false;
    bool armed = false;
    // The last completion polled was a successful write, and its send queue is now empty.
    bool drained_a_send_queue = false;
  };

  CompletionQueue(size_t capacity, Listener listener, bool has_own_lock = false)
      : entries_(capacity), listener_(std::move(listener)), has_own_lock_(has_own_lock) {}

  size_t capacity() const { return entries_.capacity(); }
  void reserve(size_t capacity) {
    const auto held = lock();
    entries_.reserve(capacity);
  }
  size_t size() const {
    const auto held = lock();
    return entries_.size();
  }
  bool empty() const { return size() == 0; }

  // Adds a completion which, once polled, frees `slots` up to and including `index`. Returns false
  // if the CQ has overrun. A CQ that has overrun accepts no more completions.
  bool push(const ibv_wc& completion, QueueSlots& slots, uint64_t index, bool solicited = false);
  Polled poll(std::span<ibv_wc> completions);

  // Requests one notification, as ibv_req_notify_cq does.
  void arm(bool solicited_only);
  // Notifies the listener if the CQ is armed. This serves events that are not completions.
  void notify();
  // Drops the completions of a work queue that is being reset or destroyed.
  void forget(const QueueSlots& slots);

 private:
  enum class Armed : uint8_t { kNo, kForSolicited, kForAny };

  struct Entry {
    ibv_wc completion;
    QueueSlots* slots;
    uint64_t index;
  };

  std::unique_lock<std::mutex> lock() const {
    return has_own_lock_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
  }

  Ring<Entry> entries_;
  Listener listener_;
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
  bool has_own_lock_;
  mutable std::mutex mutex_;
};

}  // namespace mrc::transport
