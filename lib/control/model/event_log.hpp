// A ring of a process's latest EV events. An EV (entropy value) selects a path through the fabric,
// and an event records that a QP judged the path bad, or good again. Engines add events without
// allocating, and control sessions read them. A slow reader misses the oldest events.
#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "base/non_movable.hpp"
#include "base/time.hpp"
#include "path/ev_name.hpp"

namespace mrc::control {

struct EvEvent {
  Instant time;
  std::optional<uint64_t> profile;  // This is empty for the config file's own profile.
  path::EvName ev;
  bool good = false;
  bool wanted = false;  // The profile's event mask asks for this event.
  // This counts the process's earlier wanted events, so that a reader can tell how many it missed.
  uint64_t wanted_before = 0;
};

class EventLog : NonMovable {
 public:
  void add(EvEvent event) {
    const std::lock_guard held(mutex_);
    event.wanted_before = wanted_;
    wanted_ += event.wanted ? 1 : 0;
    events_[count_++ % events_.size()] = event;
    grown_.notify_all();
  }

  // Returns the retained events from number `next` on, and advances `next`. If there are none, this
  // waits up to `timeout` for one.
  std::vector<EvEvent> read(uint64_t& next, Duration timeout) {
    std::unique_lock held(mutex_);
    grown_.wait_for(held, timeout, [&] { return next < count_; });
    if (count_ - next > events_.size()) next = count_ - events_.size();
    std::vector<EvEvent> events;
    while (next < count_) events.push_back(events_[next++ % events_.size()]);
    return events;
  }

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  uint64_t count_ = 0;
  uint64_t wanted_ = 0;
  std::array<EvEvent, 1024> events_;
};

}  // namespace mrc::control
