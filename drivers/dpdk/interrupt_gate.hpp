// Keeps DPDK's interrupt thread and the bursts on memif (shared-memory) ports from ever running at
// the same time.
//
// memif handles its control socket on that thread. When the peer goes, memif unmaps the rings at
// once, even during a burst. So the gate parks the thread in an alarm callback, and lets it run
// only while no engine touches the ports. The gate is never destroyed, because the thread never
// ends.
#pragma once

#include <semaphore.h>

#include <atomic>

#include "base/non_movable.hpp"

namespace mrc::dpdk {

class InterruptGate : NonMovable {
 public:
  // Returns once the interrupt thread is parked.
  static InterruptGate& install();

  // Returns true while the thread is parked, and memif ports may therefore be used.
  bool closed() const { return parked_.load(std::memory_order_acquire); }
  // Lets the thread handle its pending events. The thread then parks again by itself.
  void open();

 private:
  InterruptGate();
  bool park_soon();
  void park();

  std::atomic<bool> parked_ = false;
  sem_t go_{};
};

}  // namespace mrc::dpdk
