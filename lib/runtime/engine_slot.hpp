#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/runner.hpp"

namespace mrc::runtime {

// One of a device's engines, with all that is its alone. Its lock guards the rest, which exists
// once the device has started.
struct EngineSlot : NonMovable {
  EngineLock lock;
  std::vector<std::unique_ptr<engine::Port>> wrappers;
  std::unique_ptr<transport::EngineShared> shared;
  std::unique_ptr<engine::Engine> engine;
  std::unique_ptr<Runner> runner;
};

// Stops a run of engines. Their locks are always taken in this order.
class AllEnginesLock {
 public:
  explicit AllEnginesLock(std::span<EngineSlot> slots) : slots_(slots) {}

  void lock() {
    for (EngineSlot& slot : slots_) slot.lock.lock();
  }
  void unlock() {
    for (EngineSlot& slot : slots_) slot.lock.unlock();
  }

 private:
  std::span<EngineSlot> slots_;
};

}  // namespace mrc::runtime
