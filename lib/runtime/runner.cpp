#include "runtime/runner.hpp"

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
constexpr Duration kSpinAfterActivity = 50us;
// Without a peer's doorbell nothing wakes the thread when a frame arrives, so it sleeps only
// briefly.
constexpr Duration kShortSleep = 100us;

constexpr Duration kLongestSleep = 1s;
// A thread that has waited this long for an engine's lock is overdue.
constexpr Duration kLongestUnfairWait = 500us;

void pin_to(unsigned core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(core, &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0) {
    log::warn(fmt::format("core {} is not available; its engine is not pinned", core));
  }
}

}  // namespace

void EngineLock::wait_and_lock() {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  if (has_overdue_waiter()) const std::lock_guard behind_that_waiter(turnstile_);
  if (!mutex_.try_lock_until(std::chrono::system_clock::now() + kLongestUnfairWait)) {
    const std::lock_guard next_in_line(turnstile_);
    overdue_ = true;
    mutex_.lock();
    overdue_ = false;
  }
  waiting_.fetch_sub(1, std::memory_order_relaxed);
}

void EngineLock::warn_after_unlock(std::string message) {
  log::defer_warning(std::move(message));
  has_warnings_ = true;
}

void EngineLock::unlock_and_warn() {
  has_warnings_ = false;
  mutex_.unlock();
  log::write_deferred();
}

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

bool Runner::wake_peer_if(bool moved) const {
  if (moved && setup_.peer_doorbell != nullptr) setup_.peer_doorbell->ring();
  return moved;
}

bool Runner::poll_at(Instant time) {
  last_poll_ = time;
  quick_return_.on_return(time);
  return wake_peer_if(engine_.poll(time));
}

void Runner::poll() {
  linger_.on_poll();
  const Instant time = last_poll_ = now();
  last_application_poll_.store(time, std::memory_order_relaxed);
  const bool answered = quick_return_.on_return(time) && engine_.send_now(time);
  const uint64_t messages = messages_received();
  const bool received = engine_.receive_and_run_timers(time);
  if (messages_received() != messages && quick_return_.on_message(time)) {
    wake_peer_if(answered);
  } else if (wake_peer_if(engine_.send_now(time) || received || answered)) {
    last_application_poll_.store(now(), std::memory_order_relaxed);
  }
  notify_work();
}

void Runner::send_delayed_acks() {
  const Instant time = now();
  if (quick_return_.on_return(time)) wake_peer_if(engine_.send_now(time));
}

void Runner::linger(const transport::CompletionQueue& queue) {
  if (linger_.answered(messages_received()) || !queue.empty()) return;
  if (linger_.begin()) {
    const Instant start = now();
    for (Instant time = start, heard = start;; time = now()) {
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
  wake_peer_if(engine_.send_posted(time));
  if (time - last_poll_ > kLongestWithoutReceiving) {
    last_application_poll_.store(time, std::memory_order_relaxed);
    poll_at(time);
  }
  notify_work();
}

void Runner::wake_background() {
  last_application_poll_ = kLongAgo;
  standby_doorbell_.ring_under_lock();
  doorbell_.ring_under_lock();
}

bool Runner::application_is_polling(Instant time) const {
  return time - last_application_poll_.load(std::memory_order_relaxed) < kPollingGap;
}

void Runner::run() {
  if (setup_.core) pin_to(*setup_.core);
  prctl(PR_SET_TIMERSLACK, 1000);
  std::unique_lock held(lock_);
  while (!stopping_) {
    const Instant time = now();
    try {
      if (time >= next_maintenance_) {
        held.unlock();
        maintain(time);
        held.lock();
      } else if (application_is_polling(time)) {
        stand_by(held);
      } else if (poll_at(time)) {
        last_activity_ = now();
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
  if (setup_.peer_doorbell == nullptr) until = std::min(until, time + kShortSleep);
  held.unlock();
  doorbell_.sleep(std::max(until, time) - time);
  held.lock();
}

}  // namespace mrc::runtime
