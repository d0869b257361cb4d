#pragma once

#include <mrc_ctl.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/non_movable.hpp"
#include "base/ring.hpp"

namespace mrc::api {

// The EV events behind a CQ. A thread of its own fetches them from the processes on the device.
class EvEventQueue : NonMovable {
 public:
  // `on_event` is called on that thread.
  EvEventQueue(size_t capacity, bool has_state, std::function<void()> on_event);
  ~EvEventQueue();

  size_t poll(mrc_ctl_ev_event* events, size_t room);

 private:
  void push(mrc_ctl_ev_event event);

  size_t event_size_;  // before version 1.0.1 an event ends sooner
  std::function<void()> on_event_;
  std::mutex mutex_;
  Ring<mrc_ctl_ev_event> events_;
  uint64_t dropped_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace mrc::api
