// A futex with which one thread wakes an engine's sleeping thread, even from another process.
//
// Ringing costs a system call only if the thread is asleep. Zeroed memory is a valid doorbell, so a
// doorbell can live in a freshly mapped shared page.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/time.hpp"

namespace mrc::engine {

// The alignment keeps other data out of the doorbell's cache lines.
class alignas(128) Doorbell {
 public:
  // The sleeping thread first calls announce_sleep(), and then checks for work once more. It calls
  // withdraw() if it found work, and sleep() if not. In this order no wake-up is missed. Only one
  // thread may sleep on a doorbell, and sleep() may return early without a ring.
  void announce_sleep() { state_.store(kAsleep); }
  void withdraw() { state_.store(kAwake, std::memory_order_relaxed); }
  void sleep(Duration at_most);

  // Wakes the thread if it is asleep. Make the new work visible before calling this.
  void ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    ring_after_fence();
  }
  // Acts like ring(), for a caller that has made the fence itself.
  void ring_after_fence() { ring_under_lock(); }
  // Acts like ring(), but saves the fence. The caller must hold the lock under which the sleeping
  // thread checks for work, and that lock then orders the two threads.
  void ring_under_lock() {
    if (state_.load(std::memory_order_relaxed) == kAsleep) wake();
  }

 private:
  static constexpr uint32_t kAwake = 0;
  static constexpr uint32_t kAsleep = 1;

  void wake();

  std::atomic<uint32_t> state_{kAwake};
};

}  // namespace mrc::engine
