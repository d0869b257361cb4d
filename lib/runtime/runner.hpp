// Runs an engine (a packet-processing loop) in real time; the engine itself has no clock or thread.
// An application thread that posts or polls runs the engine itself. A background thread stands by
// meanwhile, and takes over when the application stops calling. EngineLock lets only one thread run
// the engine at a time.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "engine/doorbell.hpp"
#include "engine/engine.hpp"
#include "runtime/linger.hpp"
#include "runtime/quick_return.hpp"

namespace mrc::runtime {

// The holder of this lock may touch the engine and everything that the engine points to. The
// application has priority: the background thread releases the lock when a caller is waiting.
//
// A thread that polls in a loop retakes a mutex before any waiter has woken. Handing the lock over
// at each release would cost a wake-up for every call, so only a waiter that has become overdue
// goes ahead of the threads that arrive after it.
class EngineLock : NonMovable {
 public:
  void lock() {
    if (has_overdue_waiter() || !mutex_.try_lock()) [[unlikely]]
      wait_and_lock();
  }
  bool try_lock() { return mutex_.try_lock(); }
  bool try_lock_for(Duration timeout) {
    waiting_.fetch_add(1, std::memory_order_relaxed);
    const bool locked = mutex_.try_lock_until(std::chrono::system_clock::now() + timeout);
    waiting_.fetch_sub(1, std::memory_order_relaxed);
    return locked;
  }
  void unlock() {
    if (has_warnings_) [[unlikely]]
      return unlock_and_warn();
    mutex_.unlock();
  }
  // Acts like unlock(), but leaves the warnings of warn_after_unlock() unwritten, for a caller that
  // still holds other locks. Returns whether the caller must call log::write_deferred() later.
  bool unlock_silently() {
    const bool had_warnings = std::exchange(has_warnings_, false);
    mutex_.unlock();
    return had_warnings;
  }
  // Returns whether another thread is waiting for the lock.
  bool wanted() const { return waiting_.load(std::memory_order_relaxed) > 0; }
  bool has_overdue_waiter() const { return overdue_.load(std::memory_order_relaxed); }

  // Logs a warning once the lock is released, because writing to stderr may block. The caller holds
  // the lock.
  void warn_after_unlock(std::string message);
  bool has_warnings() const { return has_warnings_; }

 private:
  void wait_and_lock();
  void unlock_and_warn();

  std::timed_mutex mutex_;
  bool has_warnings_ = false;
  std::atomic<unsigned> waiting_ = 0;
  // An overdue waiter holds `turnstile_` and sets `overdue_` until it has the lock.
  std::atomic<bool> overdue_ = false;
  std::mutex turnstile_;
};

class Runner : NonMovable {
 public:
  struct Setup {
    // The background thread sleeps on this futex when the engine is idle. It must not be null.
    engine::Doorbell* doorbell = nullptr;
    // This wakes the process at the other end of a shared-memory link, which rings `doorbell` in
    // turn. Without such a peer the pointer is null, and the background thread must wake often to
    // look for frames.
    engine::Doorbell* peer_doorbell = nullptr;
    // If this is set, the background thread keeps polling an idle engine and does not sleep.
    bool always_spin = false;
    // A receive ring overflows if it is not polled for this long.
    Duration ring_fill_time = Duration::max();
    // If this is set, the background thread is pinned to this core.
    std::optional<unsigned> core;
    // If set, the background thread calls this for the ports' periodic work, with no lock held.
    // The function returns how soon to call again.
    std::function<Duration(Instant)> maintain;
  };

  // The constructor starts the background thread. The destructor takes `lock` and joins the thread.
  Runner(engine::Engine& engine, EngineLock& lock, Setup setup);
  ~Runner();

  // Returns the longest time that the background thread sleeps between checks that the application
  // still polls.
  static Duration longest_standby(const Setup& setup);
  static Instant now() { return std::chrono::steady_clock::now(); }

  // The application's threads call the functions below, with the engine's lock held.

  // Runs the engine once, for a CQ poll. If a message arrives, its acknowledgements may be left for
  // the next call (see quick_return.hpp).
  void poll();
  // Sends what has just been posted. `time` is a recent value of now(). The engine also receives,
  // if it has not done so for 50 us.
  void send_now(Instant time);
  // Sends the acknowledgements that QuickReturn has delayed. Call this before a QP changes state or
  // the process ends.
  void send_delayed_acks();
  // Tells the Linger heuristic of a posted send. Call this after every such post.
  void on_post() { linger_.on_post(messages_received()); }
  // Call this when the last outstanding send of a plain verbs QP has completed into `queue`. If
  // Linger advises it, the engine keeps running until the peer's reply arrives, `queue` gets
  // another completion, or time runs out. The lock may be released meanwhile.
  void linger(const transport::CompletionQueue& queue);
  // Calls `work` with the current time in place of a poll of the engine, so that the background
  // thread stands by. The bare-link benchmark uses this. `work` returns whether any frame moved.
  // The lock may be released briefly afterwards.
  template <typename Work>
  void run_instead(Work work) {
    const Instant time = now();
    last_application_poll_.store(time, std::memory_order_relaxed);
    wake_peer_if(work(time));
    yield_lock();
  }
  // Tells the background thread that the engine has new work. This wakes the thread from an idle
  // sleep, but not from standing by for a polling application.
  void notify_work() { doorbell_.ring_under_lock(); }
  // Makes the background thread take over at once, even from standing by. Call this when the
  // application is about to stop polling.
  void wake_background();
  // Stops the background thread without waiting for it. The exit handler calls this in place of the
  // destructor, which must not run afterwards. The application's threads can still run the engine.
  void stop();

 private:
  void run();
  // Does the ports' periodic work if it is due. The caller holds no lock.
  void maintain(Instant time);
  bool application_is_polling(Instant time) const;
  // Both functions release the lock and wait. stand_by() waits while the application polls, and
  // sleep() waits while the engine has no work.
  void stand_by(std::unique_lock<EngineLock>& held);
  void sleep(std::unique_lock<EngineLock>& held, Instant time);
  // Runs the engine once without delaying acknowledgements, and returns whether any frame moved.
  bool poll_at(Instant time);
  // Rings the peer's doorbell if frames have moved, and returns `moved`.
  bool wake_peer_if(bool moved) const;
  // Releases and retakes the lock, if a thread is waiting for it or warnings are to be written.
  void yield_lock();
  uint64_t messages_received() const { return engine_.counters().messages_received; }

  engine::Engine& engine_;
  EngineLock& lock_;
  Setup setup_;
  // stand_by() waits on this doorbell, which new work and the peer's frames do not ring.
  engine::Doorbell standby_doorbell_;
  engine::Doorbell& doorbell_;
  std::atomic<Instant> last_application_poll_ = kLongAgo;
  Linger linger_;
  QuickReturn quick_return_;
  Duration longest_standby_;
  // This is the current interval between checks that the application still polls.
  Duration standby_;
  Instant last_poll_ = kLongAgo;
  // The background thread last moved a frame at this time.
  Instant last_activity_ = kLongAgo;
  Instant next_maintenance_ = kLongAgo;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mrc::runtime
