// The lock of one engine. Its holder may touch the engine and everything that the engine points to.
// The application has priority: the background thread releases the lock when a caller is waiting.
//
// Every post and poll takes this lock, so it is no pthread mutex. That would cost two calls and two
// atomic instructions, each of which waits for the stores into the frames just built. Here locking
// is one exchange, and unlocking is a plain store.
//
// A thread that polls in a loop retakes a lock before any waiter has woken. Handing the lock over
// at each release would cost a wake-up for every call, so only a waiter that has become overdue
// goes ahead of the threads that arrive after it.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include "base/non_movable.hpp"
#include "base/time.hpp"

namespace mrc::runtime {

class EngineLock : NonMovable {
 public:
  void lock() {
    if (has_overdue_waiter() || !try_lock()) [[unlikely]]
      wait_and_lock();
  }
  bool try_lock() { return !is_locked_.exchange(true, std::memory_order_acquire); }
  bool try_lock_for(Duration timeout);
  void unlock() {
    if (has_warnings_) [[unlikely]]
      return unlock_and_warn();
    release();
  }
  // Acts like unlock(), but leaves the warnings of warn_after_unlock() unwritten, for a caller that
  // still holds other locks. Returns whether the caller must call log::write_deferred() later.
  bool unlock_silently() {
    const bool had_warnings = std::exchange(has_warnings_, false);
    release();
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
  void release() {
    is_locked_.store(false, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (has_sleepers_.load(std::memory_order_relaxed) != 0) [[unlikely]]
      wake_sleepers();
  }
  void wake_sleepers();
  bool sleep_and_lock(Instant deadline);
  void wait_and_lock();
  void unlock_and_warn();

  std::atomic<bool> is_locked_ = false;
  bool has_warnings_ = false;
  // An overdue waiter holds `turnstile_` and sets `overdue_` until it has the lock.
  std::atomic<bool> overdue_ = false;
  // The waiters sleep on this futex.
  std::atomic<uint32_t> has_sleepers_ = 0;
  std::atomic<unsigned> waiting_ = 0;
  std::mutex turnstile_;
};

}  // namespace mrc::runtime
