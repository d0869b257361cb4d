// Runs an engine (a packet-processing loop) in real time; the engine itself has no clock or thread.
// An application thread that posts or polls runs the engine itself. A background thread stands by
// meanwhile, and takes over when the application stops calling. EngineLock keeps the two apart.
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
class EngineLock : NonMovable {
 public:
  void lock() {
    if (mutex_.try_lock()) return;
    waiting_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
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
  // Releases the lock, and returns whether the caller must call log::write_deferred().
  bool unlock_silently() {
    const bool had_warnings = std::exchange(has_warnings_, false);
    mutex_.unlock();
    return had_warnings;
  }
  bool wanted() const { return waiting_.load(std::memory_order_relaxed) > 0; }

  // Logs a warning once the lock is released, because writing to stderr may block. The caller holds
  // the lock.
  void warn_after_unlock(std::string message);
  bool has_warnings() const { return has_warnings_; }

 private:
  void unlock_and_warn();

  std::timed_mutex mutex_;
  bool has_warnings_ = false;
  std::atomic<unsigned> waiting_ = 0;
};

class Runner : NonMovable {
 public:
  struct Setup {
    engine::Doorbell* doorbell = nullptr;
    // This is null unless the peer shares memory with this process and also rings `doorbell`.
    engine::Doorbell* peer_doorbell = nullptr;
    bool always_spin = false;
    Duration ring_fill_time = Duration::max();  // An unpolled receive ring overflows after this.
    std::optional<unsigned> core;
    // If set, the background thread calls this for the ports' periodic work. It returns how soon to
    // call again.
    std::function<Duration(Instant)> maintain;
  };

  Runner(engine::Engine& engine, EngineLock& lock, Setup setup);
  ~Runner();

  // Returns the longest time that the background thread sleeps between checks that the application
  // still polls.
  static Duration longest_standby(const Setup& setup);
  static Instant now() { return std::chrono::steady_clock::now(); }

  // The application's threads call the functions below, with the engine's lock held.
  void poll();
  void send_now(Instant time);
  // Sends the acknowledgements that QuickReturn has delayed. Call this before a QP changes state or
  // the process ends.
  void send_delayed_acks();
  void on_post() { linger_.on_post(messages_received()); }
  // Keeps running the engine after a plain verbs QP's last completion, if Linger advises it. The
  // wait ends early if `queue` gets another completion. The lock may be released meanwhile.
  void linger(const transport::CompletionQueue& queue);
  // Runs `work` in place of the engine. `work` returns whether any frame moved.
  template <typename Work>
  void run_instead(Work work) {
    const Instant time = now();
    last_application_poll_.store(time, std::memory_order_relaxed);
    wake_peer_if(work(time));
    yield_lock();
  }
  // Wakes the background thread, if it is asleep, because the caller has given the engine work.
  void notify_work() { doorbell_.ring_under_lock(); }
  // Makes the background thread take over at once, because the application is about to sleep.
  void wake_background();
  // Stops the background thread without waiting for it. The exit handler calls this in place of the
  // destructor.
  void stop();

 private:
  void run();
  bool application_is_polling(Instant time) const;
  void stand_by(std::unique_lock<EngineLock>& held);
  void sleep(std::unique_lock<EngineLock>& held, Instant time);
  bool poll_at(Instant time);
  bool wake_peer_if(bool moved) const;
  void yield_lock();
  uint64_t messages_received() const { return engine_.counters().messages_received; }

  engine::Engine& engine_;
  EngineLock& lock_;
  Setup setup_;
  engine::Doorbell standby_doorbell_;
  engine::Doorbell& doorbell_;
  std::atomic<Instant> last_application_poll_ = kLongAgo;
  Linger linger_;
  QuickReturn quick_return_;
  Duration longest_standby_;
  Duration standby_;
  Instant last_poll_ = kLongAgo;
  Instant last_activity_ = kLongAgo;
  Instant next_maintenance_ = kLongAgo;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mrc::runtime
