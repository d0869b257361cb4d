#pragma once

#include <atomic>
#include <cstdint>

#include "base/time.hpp"

namespace mrc::engine {

// Wakes a sleeping thread, also from another process. Ringing costs a system call only if the
// thread sleeps. All zeros is a valid doorbell, so it can lie in a fresh shared page.
class alignas(128) Doorbell {
 public:
  // The sleeper's side: announce, look for work once more, then sleep or withdraw.
  void announce_sleep() { state_.store(kAsleep); }
  void withdraw() { state_.store(kAwake, std::memory_order_relaxed); }
  void sleep(Duration at_most);

  void ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    ring_under_lock();
  }
  // For a caller whom a lock already orders with the sleeper's last look.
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
