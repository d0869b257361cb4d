#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <span>
#include <utility>

#include "base/pinned.hpp"
#include "base/ring.hpp"

namespace mrc::transport {

// The slots of a work queue. As on a NIC, a slot is free once a completion at or after it has been
// polled, so a CQ as large as its queues cannot overrun.
struct QueueSlots {
  uint64_t posted = 0;
  uint64_t freed = 0;

  uint64_t in_use() const { return posted - freed; }
};

class CompletionQueue : Pinned {
 public:
  enum class Event : uint8_t { kNotification, kOverrun };
  using Listener = std::function<void(Event)>;

  CompletionQueue(size_t capacity, Listener listener)
      : entries_(capacity), listener_(std::move(listener)) {}

  size_t capacity() const { return entries_.capacity(); }
  void reserve(size_t capacity) { entries_.reserve(capacity); }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  // Whether the completion polled last was a success that left its send queue empty.
  bool drained_a_send_queue() const { return drained_a_send_queue_; }
  bool overrun() const { return overrun_; }
  bool armed() const { return armed_ != Armed::kNo; }

  // Polling the completion frees `slots` up to and including `index`. False on overrun, after
  // which the queue takes nothing more.
  bool push(const ibv_wc& completion, QueueSlots& slots, uint64_t index, bool solicited = false);
  size_t poll(std::span<ibv_wc> completions);

  // Asks for one notification.
  void arm(bool solicited_only);
  // Drops the completions of a work queue that is being reset or destroyed.
  void forget(const QueueSlots& slots);

 private:
  enum class Armed : uint8_t { kNo, kForSolicited, kForAny };

  struct Entry {
    ibv_wc completion;
    QueueSlots* slots;
    uint64_t index;
  };

  Ring<Entry> entries_;
  Listener listener_;
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
  bool drained_a_send_queue_ = false;
};

}  // namespace mrc::transport
