#pragma once

#include <semaphore.h>

#include <atomic>

#include "base/non_movable.hpp"

namespace mrc::dpdk {

// Keeps DPDK's interrupt thread and the bursts on memif ports from ever running at the same time.
//
// memif handles its control socket on that thread, and when the peer goes it unmaps the rings at
// once, under any burst in progress. So we park the thread in an alarm callback of our own, and
// let it go round its loop only while we leave the ports alone. The gate is never destroyed,
// because the thread never ends.
class InterruptGate : NonMovable {
 public:
  // Returns with the thread parked.
  static InterruptGate& install();

  // Whether memif ports may be touched.
  bool closed() const { return parked_.load(std::memory_order_acquire); }
  // Lets the thread serve what is pending. It parks again by itself.
  void open();

 private:
  InterruptGate();
  bool park_soon();
  void park();

  std::atomic<bool> parked_ = false;
  sem_t go_{};
};

}  // namespace mrc::dpdk
