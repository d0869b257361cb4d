#include "runtime/runner/engine_lock.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "base/log.hpp"

namespace mrc::runtime {
namespace {

// A thread that has waited this long for the lock is overdue.
constexpr Duration kLongestUnfairWait = 500us;
// release() has no fence, so it can miss a waiter that arrives while its store is on the way. Such
// a waiter nearly always sees the store during kSpin, and otherwise after kLongestNap.
constexpr Duration kSpin = 1us;
constexpr timespec kLongestNap{0, Duration(500us).count()};

Instant time_now() { return std::chrono::steady_clock::now(); }

}  // namespace

void EngineLock::wake_sleepers() {
  has_sleepers_ = 0;
  syscall(SYS_futex, &has_sleepers_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

bool EngineLock::sleep_and_lock(Instant deadline) {
  const auto spin = [this] {
    for (const Instant end = time_now() + kSpin; time_now() < end;) {
      if (!is_locked_.load(std::memory_order_relaxed) && try_lock()) return true;
    }
    return try_lock();
  };
  if (spin()) return true;
  while (time_now() < deadline) {
    has_sleepers_ = 1;
    if (spin()) return true;
    syscall(SYS_futex, &has_sleepers_, FUTEX_WAIT_PRIVATE, 1, &kLongestNap, nullptr, 0);
    if (try_lock()) return true;
  }
  return false;
}

bool EngineLock::try_lock_for(Duration timeout) {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  const bool locked = sleep_and_lock(time_now() + timeout);
  waiting_.fetch_sub(1, std::memory_order_relaxed);
  return locked;
}

void EngineLock::wait_and_lock() {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  if (has_overdue_waiter()) const std::lock_guard behind_that_waiter(turnstile_);
  if (!sleep_and_lock(time_now() + kLongestUnfairWait)) {
    const std::lock_guard next_in_line(turnstile_);
    overdue_ = true;
    sleep_and_lock(kNever);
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
  release();
  log::write_deferred();
}

}  // namespace mrc::runtime
