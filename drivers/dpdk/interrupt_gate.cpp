#include "dpdk/interrupt_gate.hpp"

#include <rte_alarm.h>

#include <thread>

#include "base/error.hpp"
#include "base/time.hpp"
#include "dpdk/eal.hpp"

namespace mrc::dpdk {
namespace {

constexpr uint64_t kMicrosecondsOpen = 100;

}  // namespace

InterruptGate& InterruptGate::install() {
  static auto* const gate = new InterruptGate;
  for (Duration waited{}; !gate->closed(); waited += 100us) {
    if (waited > 10s)
      throw Error(ETIMEDOUT, "DPDK's interrupt thread does not run{}", recent_log());
    std::this_thread::sleep_for(100us);
  }
  return *gate;
}

InterruptGate::InterruptGate() {
  sem_init(&go_, 0, 0);
  if (!park_soon()) throw Error(ENOMEM, "cannot set a DPDK alarm{}", recent_log());
}

bool InterruptGate::park_soon() {
  const auto callback = [](void* gate) { static_cast<InterruptGate*>(gate)->park(); };
  return rte_eal_alarm_set(kMicrosecondsOpen, callback, this) == 0;
}

void InterruptGate::park() {
  do {
    parked_.store(true, std::memory_order_release);
    while (sem_wait(&go_) != 0) continue;
  } while (!park_soon());
}

void InterruptGate::open() {
  if (parked_.exchange(false)) sem_post(&go_);
}

}  // namespace mrc::dpdk
