#include "runtime/runner/runner.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "base/thread.hpp"

namespace mrc::runtime {
namespace {

// An application that has polled within this time is assumed to be in a polling loop.
constexpr Duration kPollingGap = 100us;
// The background thread checks at these intervals that the application still polls. The interval
// grows while the polling lasts, because each check takes the core from the application.
constexpr Duration kShortestStandby = 500us;
constexpr Duration kLongestStandby = 4ms;
// A program that only posts must still receive acknowledgements this often, or the receive ring
// fills. With a shorter interval, a run of posts would never have enough packets outstanding to
// start leaving in bursts.
constexpr Duration kLongestWithoutReceiving = 50us;
// A run with fewer data packets than this takes a negligible part of kPollingGap.
constexpr uint64_t kLongRun = 4;
constexpr Duration kSpinAfterActivity = 50us;
// Where nothing wakes the thread when a frame arrives, it sleeps only briefly.
constexpr Duration kShortSleep = 100us;
// An engine that has been idle for longer has its doorbell armed. A change of a link rings nothing,
// so it still wakes now and then.
constexpr Duration kIdleBeforeArming = 5ms;
constexpr Duration kArmedSleep = 20ms;

constexpr Duration kLongestSleep = 1s;

}  // namespace

// The thread takes over at most kPollingGap plus one standby interval after the application's last
// poll. That delay must leave half of the receive ring free. A thread that has a core to spin on
// checks often.
Duration Runner::longest_standby(const Setup& setup) {
  if (setup.always_spin) return kPollingGap;
  return std::clamp(setup.ring_fill_time / 2 - kPollingGap, kPollingGap, kLongestStandby);
}

Runner::Runner(engine::Engine& engine, EngineLock& lock, Setup setup)
    : engine_(engine),
      lock_(lock),
      setup_(std::move(setup)),
      doorbell_(*setup_.doorbell),
      longest_standby_(longest_standby(setup_)),
      standby_(kShortestStandby),
      thread_(start_library_thread("mrc-engine", [this] { run(); })) {}

Runner::~Runner() {
  {
    const std::lock_guard held(lock_);
    stopping_ = true;
    wake_background();
  }
  thread_.join();
}

void Runner::stop() {
  send_delayed_acks();
  stopping_ = true;
  wake_background();
  thread_.detach();
}

bool Runner::poll_at(Instant time) {
  last_poll_ = time;
  quick_return_.on_return(time);
  return engine_.poll(time);
}

bool Runner::poll_and_gauge(Instant time) {
  const uint64_t before = engine_.data_packets();
  const bool moved = poll_at(time);
  const bool is_busy = load_.on_run(engine_.data_packets() - before, time);
  if (is_busy != is_busy_.load(std::memory_order_relaxed)) is_busy_ = is_busy;
  return moved;
}

void Runner::poll() {
  linger_.on_poll();
  streaks_.on_poll();
  const Instant time = last_poll_ = quick_now();
  last_application_poll_.store(time, std::memory_order_relaxed);
  last_own_poll_.store(time, std::memory_order_relaxed);
  const bool answered = quick_return_.on_return(time) && engine_.send_now(time);
  const uint64_t messages = messages_received();
  const uint64_t packets = engine_.data_packets();
  const bool received = engine_.receive_and_run_timers(time);
  if (messages_received() == messages || !quick_return_.on_message(time)) {
    const bool moved = engine_.send_now(time) || received || answered;
    // A long run must not look like a pause in the polling.
    if (moved && engine_.data_packets() - packets >= kLongRun) {
      last_application_poll_.store(quick_now(), std::memory_order_relaxed);
      last_own_poll_.store(last_application_poll_, std::memory_order_relaxed);
    }
  }
  notify_work();
}

void Runner::assist() {
  if (is_busy_.load(std::memory_order_relaxed)) return;
  const Instant time = now();
  if (time - last_own_poll_.load(std::memory_order_relaxed) < kPollingGap || lock_.wanted()) return;
  last_application_poll_.store(time, std::memory_order_relaxed);
  const std::unique_lock held(lock_, std::try_to_lock);
  if (!held) return;
  linger_.on_poll();
  streaks_.on_poll();
  poll_and_gauge(quick_now());
  is_busy_ ? wake_background() : notify_work();
}

void Runner::send_delayed_acks() {
  const Instant time = quick_now();
  if (quick_return_.on_return(time)) engine_.send_now(time);
}

bool Runner::expects_no_poll() {
  if (linger_.answered(messages_received())) return false;
  linger_.begin();
  return linger_.program_watches_memory();
}

void Runner::linger(const transport::CompletionQueue& queue) {
  if (linger_.answered(messages_received()) || !queue.empty()) return;
  if (linger_.begin()) {
    const Instant start = quick_now();
    for (Instant time = start, heard = start;; time = quick_now()) {
      last_application_poll_.store(time, std::memory_order_relaxed);
      if (poll_at(time)) heard = time;
      if (linger_.answered(messages_received())) return linger_.on_answered_in_time();
      if (!queue.empty()) return;
      if (time - heard > Linger::kLongestSilence || time - start > Linger::kLongest) break;
      yield_lock();
    }
    linger_.on_timed_out();
  }
  if (linger_.program_watches_memory()) wake_background();
}

void Runner::yield_lock() {
  if (!lock_.wanted() && !lock_.has_warnings()) return;
  lock_.unlock();
  while (lock_.wanted()) std::this_thread::yield();
  lock_.lock();
}

void Runner::send_now(Instant time) {
  quick_return_.on_return(time);
  engine_.send_posted(time);
  if (time - last_poll_ > kLongestWithoutReceiving) {
    last_application_poll_.store(time, std::memory_order_relaxed);
    poll_at(time);
  }
  notify_work();
}

void Runner::wake_background() {
  last_application_poll_ = last_own_poll_ = kLongAgo;
  standby_doorbell_.ring_under_lock();
  doorbell_.ring_under_lock();
}

bool Runner::application_is_polling(Instant time) const {
  const auto& last =
      is_busy_.load(std::memory_order_relaxed) ? last_own_poll_ : last_application_poll_;
  return time - last.load(std::memory_order_relaxed) < kPollingGap;
}

void Runner::run() {
  if (setup_.core && !pin_to(*setup_.core))
    log::warn(fmt::format("core {} is not available; its engine is not pinned", *setup_.core));
  prctl(PR_SET_TIMERSLACK, 1000);
  std::unique_lock held(lock_);
  while (!stopping_) {
    const Instant time = quick_now();
    try {
      if (time >= next_maintenance_) {
        held.unlock();
        maintain(time);
        held.lock();
      } else if (application_is_polling(time)) {
        stand_by(held);
      } else if (is_busy_ ? poll_and_gauge(time) : poll_at(time)) {
        last_activity_ = quick_now();
        streaks_.on_neglect();
        standby_ = kShortestStandby;
      } else if (!setup_.always_spin && time - last_activity_ > kSpinAfterActivity) {
        sleep(held, time);
      }
    } catch (const std::exception& error) {
      // Writing to stderr may block, so the engine must be free meanwhile.
      if (held) held.unlock();
      log::error(error.what());
      std::this_thread::sleep_for(kLongestStandby);
      held.lock();
    }
    yield_lock();
  }
}

void Runner::maintain(Instant time) {
  if (time < next_maintenance_) return;
  const Duration interval = setup_.maintain ? setup_.maintain(time) : kLongestSleep;
  next_maintenance_ = now() + interval;
}

void Runner::stand_by(std::unique_lock<EngineLock>& held) {
  load_ = {};
  is_busy_ = false;
  standby_doorbell_.announce_sleep();
  held.unlock();
  // The checks run without the lock, which the application holds nearly all the time.
  for (;; standby_doorbell_.announce_sleep()) {
    standby_doorbell_.sleep(std::min(standby_, longest_standby_));
    standby_ = std::min(2 * standby_, kLongestStandby);
    const Instant time = now();
    if (!application_is_polling(time)) break;
    maintain(time);
  }
  held.lock();
}

void Runner::sleep(std::unique_lock<EngineLock>& held, Instant time) {
  doorbell_.announce_sleep();
  if (poll_at(time)) {
    last_activity_ = time;
    return doorbell_.withdraw();
  }
  Instant until = std::min(engine_.deadline(), next_maintenance_);
  const bool arms = setup_.arm_doorbell && !is_busy_ && time - last_activity_ > kIdleBeforeArming;
  if (!setup_.senders_ring || is_busy_)
    until = std::min(until, time + (arms ? kArmedSleep : kShortSleep));
  held.unlock();
  if (arms) setup_.arm_doorbell();
  doorbell_.sleep(std::max(until, time) - time);
  held.lock();
}

}  // namespace mrc::runtime
