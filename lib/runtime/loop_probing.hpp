// A run of loop probes for `mrc map`. A loop probe is a packet that is source-routed up to a switch
// and back to its sender. The node sends probes for as long as this object lives.
#pragma once

#include <utility>
#include <vector>

#include "base/error.hpp"
#include "runtime/device.hpp"

namespace mrc::runtime {

// The device must have started. The member functions take the locks that they need, so the caller
// must hold none. The prober belongs to the first engine, so that engine's lock is enough to use or
// destroy it.
class LoopProbing : NonMovable {
 public:
  // Throws EBUSY if the node is probing already. `loops` are the routes to probe. A round of probes
  // leaves every millisecond, and a probe is lost if it has not returned after `timeout` more
  // rounds, which must be at least 1.
  LoopProbing(Device& device, std::vector<path::Loop> loops, uint32_t timeout)
      : device_(device), slot_(device.engines().node_engine()) {
    const auto held = device_.lock(slot_);
    if (prober()) throw Error(EBUSY, "another mrc map is probing from this node; end it first");
    prober().emplace(slot_.shared(), std::move(loops), timeout);
    slot_.runner().notify_work();
  }
  ~LoopProbing() {
    const std::lock_guard held(slot_.lock());
    prober().reset();
  }

  // Calls `visit` with the transport::LoopProber, which counts the returned probes, while holding
  // the lock of the prober's engine.
  template <typename Visit>
  auto inspect(Visit visit) {
    const auto held = device_.lock(slot_);
    return visit(*prober());
  }

 private:
  std::optional<transport::LoopProber>& prober() { return slot_.engine().agent().prober(); }

  Device& device_;
  EngineSlot& slot_;
};

}  // namespace mrc::runtime
