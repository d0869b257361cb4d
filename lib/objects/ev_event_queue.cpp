#include "objects/ev_event_queue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"
#include "control/client/controller.hpp"
#include "control/model/evs.hpp"
#include "control/server/service.hpp"
#include "runtime/process_exit.hpp"

namespace mrc::api {

EvEventQueue::EvEventQueue(size_t capacity, bool has_state, std::function<void()> on_event)
    : event_size_(has_state ? sizeof(mrc_ctl_ev_event) : offsetof(mrc_ctl_ev_event, state)),
      on_event_(std::move(on_event)),
      events_(capacity) {
  control::EventFollower follower(control::target_of(runtime::Device::instance()));
  runtime::end_process_with_program();
  thread_ = start_library_thread("mrc-events", [this, follower = std::move(follower)]() mutable {
    try {
      while (!stopping_) {
        for (const auto& [event, process, missed] : follower.listen()) {
          dropped_ += missed;
          if (event.wanted)
            push({*event.profile, control::to_api(event.ev), 0,
                  event.good ? MRC_CTL_EV_GOOD : MRC_CTL_EV_ASSUMED_BAD});
        }
      }
    } catch (const std::exception& error) {
      log::error(fmt::format("the EV event CQ will receive no more events: {}", error.what()));
    }
  });
}

EvEventQueue::~EvEventQueue() {
  stopping_ = true;
  // A forked child has no such thread to join, so it only forgets the handle.
  if (is_inherited()) std::construct_at(&thread_);
  if (thread_.joinable()) thread_.join();
}

void EvEventQueue::push(mrc_ctl_ev_event event) {
  std::unique_lock held(mutex_);
  if (events_.full()) {
    ++dropped_;
    return;
  }
  event.drop_count =
      static_cast<uint32_t>(std::min<uint64_t>(std::exchange(dropped_, 0), UINT32_MAX));
  events_.push(event);
  held.unlock();
  on_event_();
}

size_t EvEventQueue::poll(mrc_ctl_ev_event* events, size_t room) {
  if (is_inherited())
    throw Error(EPERM,
                "the EV event CQ belongs to the parent of this forked process; create another");
  const std::lock_guard held(mutex_);
  size_t count = 0;
  for (; count < room && !events_.empty(); ++count) {
    const mrc_ctl_ev_event event = events_.pop();
    std::memcpy(reinterpret_cast<char*>(events) + count * event_size_, &event, event_size_);
  }
  return count;
}

}  // namespace mrc::api
