// Keeps DPDK's interrupt thread and the bursts on memif (shared-memory) ports from ever running at
// the same time.
//
// memif serves the Unix socket that connects its two ends on that thread. When the peer process
// exits, memif unmaps the rings at once, even during a burst, which would crash this process. So
// the gate parks the thread, by blocking it in a DPDK alarm callback, and lets it run only while no
// engine touches the ports. The gate is never destroyed, because the thread never ends.
#pragma once

#include <semaphore.h>

#include <atomic>

#include "base/non_movable.hpp"

namespace mrc::dpdk {

class InterruptGate : NonMovable {
 public:
  // Returns the process's only gate, once the interrupt thread is parked.
  static InterruptGate& install();

  // Returns true while the thread is parked, and memif ports may therefore be used.
  bool closed() const { return parked_.load(std::memory_order_acquire); }
  // Lets the thread handle its pending events. The call does not wait, and the thread parks again
  // by itself about 100 us later. The caller must ensure that no burst on a memif port is under
  // way. Each later burst must check closed() first.
  void open();

 private:
  InterruptGate();
  // Sets an alarm that will call park() on the interrupt thread. Returns false if DPDK refuses.
  bool park_soon();
  // Blocks the interrupt thread until open() is called.
  void park();

  std::atomic<bool> parked_ = false;
  sem_t go_{};
};

}  // namespace mrc::dpdk
