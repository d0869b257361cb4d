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

// The slots of a work queue. As on a NIC, a slot is free once a completion at or after it has been
// polled, so a CQ as large as its queues cannot overrun.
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

// The lock of the engine that feeds it guards it. Where a device has several, it has its own too.
class CompletionQueue : NonMovable {
 public:
  enum class Event : uint8_t { kNotification, kOverrun };
  using Listener = std::function<void(Event)>;

  struct Polled {
    size_t count = 0;
    bool overrun = false;
    bool armed = false;
    bool drained_a_send_queue = false;  // the last was a success that left its queue empty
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

  // Polling the completion frees `slots` up to and including `index`. False on overrun, after
  // which the queue takes nothing more.
  bool push(const ibv_wc& completion, QueueSlots& slots, uint64_t index, bool solicited = false);
  Polled poll(std::span<ibv_wc> completions);

  // Asks for one notification.
  void arm(bool solicited_only);
  // Gives it, for something other than a completion.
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
