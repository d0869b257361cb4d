#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/doorbell.hpp"
#include "engine/engine.hpp"
#include "runtime/linger.hpp"
#include "runtime/quick_return.hpp"

namespace mrc::runtime {

// Whoever holds this may touch the engine and all it points to. The application comes first: the
// background thread stands back when it sees a caller waiting.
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
  bool wanted() const { return waiting_.load(std::memory_order_relaxed) > 0; }

  // For the holder. Writing to stderr may block, so the line waits until the lock is released.
  void warn_after_unlock(std::string message);
  bool has_warnings() const { return has_warnings_; }

 private:
  void unlock_and_warn();

  std::timed_mutex mutex_;
  bool has_warnings_ = false;
  std::atomic<unsigned> waiting_ = 0;
};

// Runs an engine in real time. A thread that polls a CQ runs it itself; a background thread takes
// over when the application stops calling.
class Runner : NonMovable {
 public:
  struct Setup {
    engine::Doorbell* doorbell = nullptr;
    engine::Doorbell* peer_doorbell =
        nullptr;  // null unless the peer shares memory with us, and rings ours
    bool always_spin = false;
    Duration ring_fill_time = Duration::max();  // An unpolled receive ring overflows after this.
    std::optional<unsigned> core;
    std::function<Duration(Instant)> maintain;  // if any; returns how soon to be called again
  };

  Runner(engine::Engine& engine, EngineLock& lock, Setup setup);
  ~Runner();

  // The longest that the background thread sleeps between checks that the application still polls.
  static Duration longest_standby(const Setup& setup);
  static Instant now() { return std::chrono::steady_clock::now(); }

  // The application's calls, with the lock held.
  void poll();
  void send_now(Instant time);
  // Before a QP or the process ends: no answer may be left waiting.
  void send_answers();
  void on_post() { linger_.on_post(messages_received()); }
  // After a plain QP's last completion. It ends early if `queue` gets another, and may let go of
  // the lock meanwhile.
  void linger(const transport::CompletionQueue& queue);
  // Runs `work` in place of the engine; it returns whether any frame moved.
  template <typename Work>
  void run_instead(Work work) {
    const Instant time = now();
    last_application_poll_.store(time, std::memory_order_relaxed);
    tell_peer(work(time));
    give_way();
  }
  void left_work() { doorbell_.ring_under_lock(); }
  // The application is about to sleep, so the background thread must not wait to notice.
  void wake_background();
  // For the end of the process, in place of destruction: it does not wait for the thread.
  void stop();

 private:
  void run();
  bool application_is_polling(Instant time) const;
  void stand_by(std::unique_lock<EngineLock>& held);
  void sleep(std::unique_lock<EngineLock>& held, Instant time);
  bool poll_at(Instant time);
  bool tell_peer(bool moved) const;
  void give_way();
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
