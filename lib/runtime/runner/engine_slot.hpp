// One of a device's engines (packet-processing loops), together with its lock, its background
// thread and the state that its QPs share.
#pragma once

#include <memory>
#include <vector>

#include "runtime/runner/runner.hpp"

namespace mrc::runtime {

// A slot exists from the moment the config is read, so that CQs can refer to it. Starting the
// device calls build() and then start_thread(); until then, only lock(), memory() and is_running()
// may be used. Hold the lock that lock() returns to call any other function.
class EngineSlot : NonMovable {
 public:
  EngineLock& lock() { return lock_; }
  // Returns the engine's own table of the device's memory regions.
  transport::MemoryTable& memory() { return memory_; }

  // Creates the engine. `ports` has one port for each plane, and `index` is the engine's number in
  // the device.
  void build(std::unique_ptr<transport::EngineShared> shared, wire::FramePool& pool,
             std::vector<engine::Port*> ports, engine::Exchange& exchange, unsigned index) {
    shared_ = std::move(shared);
    engine_ = std::make_unique<engine::Engine>(*shared_, pool, std::move(ports), exchange, index);
  }
  void start_thread(Runner::Setup setup) {
    runner_ = std::make_unique<Runner>(*engine_, lock_, std::move(setup));
  }
  bool is_running() const { return runner_ != nullptr; }

  transport::EngineShared& shared() const { return *shared_; }
  engine::Engine& engine() const { return *engine_; }
  Runner& runner() const { return *runner_; }

 private:
  EngineLock lock_;
  transport::MemoryTable memory_{0};
  std::unique_ptr<transport::EngineShared> shared_;
  std::unique_ptr<engine::Engine> engine_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace mrc::runtime
