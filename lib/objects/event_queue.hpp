// A thread-safe queue of events for the application, behind a completion channel or a context's
// async_fd. The queue's file descriptor is readable exactly while the queue has events, so the
// application can poll() it. The events themselves stay in memory.
#pragma once

#include <deque>
#include <mutex>

#include "base/non_movable.hpp"
#include "objects/event_descriptor.hpp"

namespace mrc::api {

template <typename Event>
class EventQueue : NonMovable {
 public:
  int fd() const { return descriptor_.fd(); }

  void push(const Event& event) {
    const std::lock_guard held(mutex_);
    events_.push_back(event);
    if (events_.size() == 1) descriptor_.raise();
  }

  // Removes the oldest event and passes it to `take`. Returns 0 or an errno value. On an empty
  // queue the call blocks, or fails with EAGAIN if the application has made the descriptor
  // non-blocking. Blocking here is a cancellation point for pthread_cancel.
  //
  // `take` runs under the queue's mutex, and should count the event as unacknowledged. A thread
  // that destroys a CQ or QP calls erase_if(), and then waits for acknowledgements. So each event
  // is either erased or waited for, and never outlives its object.
  template <typename Take>
  int pop(Take take) {
    for (;;) {
      if (const std::lock_guard held(mutex_); !events_.empty()) {
        take(events_.front());
        events_.pop_front();
        descriptor_.set_readable(!events_.empty());
        return 0;
      }
      if (const int error = descriptor_.await(); error != 0) return error;
    }
  }

  template <typename Predicate>
  void erase_if(Predicate should_erase) {
    const std::lock_guard held(mutex_);
    if (std::erase_if(events_, should_erase) > 0) descriptor_.set_readable(!events_.empty());
  }

 private:
  EventDescriptor descriptor_;
  std::mutex mutex_;
  std::deque<Event> events_;
};

}  // namespace mrc::api
