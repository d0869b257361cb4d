// The queue behind a CQ from mrc_ctl_create_ev_event_cq. An EV (entropy value) selects a path
// through the fabric, and an EV event reports that a QP has judged such a path bad or good again.
// The queue's own thread fetches the events from the control socket of every process that has the
// device's ports open. When the queue is full, events are dropped, and the next event that fits
// carries the number dropped in its drop_count.
#pragma once

#include <mrc_ctl.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/fork.hpp"
#include "base/non_movable.hpp"
#include "base/ring.hpp"

namespace mrc::api {

class EvEventQueue : NonMovable {
 public:
  // The queue's thread calls `on_event` after it queues each event, without holding the queue's
  // mutex. `has_state` is false for a program written for an mrc_ctl.h before version 1.0.1, whose
  // mrc_ctl_ev_event lacks the `state` field.
  EvEventQueue(size_t capacity, bool has_state, std::function<void()> on_event);
  ~EvEventQueue();

  // Moves up to `room` events into `events` without waiting, and returns how many it moved. If
  // `has_state` was false, `events` is taken to be an array of the older, shorter structure.
  // Throws EPERM in a forked child, which lacks the queue's thread.
  size_t poll(mrc_ctl_ev_event* events, size_t room);

 private:
  void push(mrc_ctl_ev_event event);
  bool is_inherited() const { return generation_ != ForkLock::generation(); }

  unsigned generation_ = ForkLock::generation();
  // This is the size of mrc_ctl_ev_event as the program knows it.
  size_t event_size_;
  std::function<void()> on_event_;
  std::mutex mutex_;
  Ring<mrc_ctl_ev_event> events_;
  uint64_t dropped_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace mrc::api
