#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/runner.hpp"

namespace mrc::engine {

// One of a device's engines, with all that is its alone. Its lock guards the rest, which exists
// once the device has started.
struct Worker : Pinned {
  EngineLock lock;
  std::vector<std::unique_ptr<Port>> wrappers;
  std::unique_ptr<transport::Context> context;
  std::unique_ptr<Engine> engine;
  std::unique_ptr<Runner> runner;
};

// Stops a run of engines. Their locks are always taken in this order.
class WorkersLock {
 public:
  explicit WorkersLock(std::span<Worker> workers) : workers_(workers) {}

  void lock() {
    for (Worker& worker : workers_) worker.lock.lock();
  }
  void unlock() {
    for (Worker& worker : workers_) worker.lock.unlock();
  }

 private:
  std::span<Worker> workers_;
};

}  // namespace mrc::engine
