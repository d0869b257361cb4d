// A ring of a process's latest EV events. An EV (entropy value) selects a path through the fabric,
// and an event records that a QP judged the path bad, or good again. Engines add events without
// allocating, and the threads that serve the control socket read the events. A slow reader misses
// the oldest events.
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
  // This is the id of the controller's EV profile, and is empty if the EV comes from the config
  // file.
  std::optional<uint64_t> profile;
  path::EvName ev;
  // This is true if the QP has taken the EV back into use, and false if the QP has given it up.
  bool good = false;
  // A wanted event is one that the profile's ev_event_mask asks for. Only wanted events reach a CQ
  // from mrc_ctl_create_ev_event_cq, but the log keeps the others too, for `mrc ctl`.
  bool wanted = false;
  // This counts the process's earlier wanted events, so that a reader can tell how many it missed.
  // EventLog::add() fills it in.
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

  // Events are numbered from 0, and `next` is the reader's position. Returns the events from `next`
  // on that are still in the ring, and advances `next` past them. If there is no such event, the
  // call waits up to `timeout` for one.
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
