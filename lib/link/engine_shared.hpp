#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "link/directory.hpp"
#include "link/outbox.hpp"
#include "link/policy.hpp"
#include "link/settings.hpp"
#include "queues/deferred_work.hpp"
#include "queues/memory_region.hpp"

namespace mrc::transport {

// Everything outside itself that a QP touches. It holds no port and no clock. Each engine has its
// own; they share the regions and the directory.
struct EngineShared : NonMovable {
  EngineShared(Settings device_settings, const MemoryTable& regions, Directory& nodes,
               wire::FramePool& pool, uint64_t seed,
               size_t deferred_capacity = DeferredPool::kDefaultCapacity)
      : settings(std::move(device_settings)),
        memory(regions),
        directory(nodes),
        random(seed),
        outbox(pool, counters, settings.send_burst),
        deferred(deferred_capacity) {
    Random fixed(settings.ev_seed.value_or(0));
    profiles = deal_evs(settings, settings.planes(), settings.ev_seed ? fixed : random);
  }

  // Only in a Clos is it ever more than the least.
  path::Reach reach_of(const wire::IpAddress& peer) const {
    return std::min(
        path::reach_between(path::Location::of(settings.address), path::Location::of(peer)),
        static_cast<path::Reach>(profiles.size() - 1));
  }

  const Settings settings;
  const MemoryTable& memory;
  Directory& directory;
  Random random;
  EvPlan profiles;  // the config file's
  Policy policy;
  // Told when a QP takes an EV for bad, or for good again. It must not allocate.
  std::function<void(const path::EvProfile&, const path::Ev&, bool good)> on_ev_change;
  uint8_t backlog = 0;                      // in quarters of the fullest receive ring
  const uint8_t* placed_through = nullptr;  // where the next payload will most likely go
  Counters counters;
  Outbox outbox;
  DeferredPool deferred;
};

}  // namespace mrc::transport
