#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "transport/deferred_work.hpp"
#include "transport/directory.hpp"
#include "transport/memory_region.hpp"
#include "transport/outbox.hpp"
#include "transport/settings.hpp"

namespace mrc::transport {

// Everything outside itself that a QP touches. It holds no port and no clock. Each engine has its
// own; they share the regions and the directory.
struct Context : Pinned {
  Context(Settings device_settings, const MemoryTable& regions, Directory& nodes,
          wire::FramePool& pool, uint64_t seed,
          size_t deferred_capacity = DeferredPool::kDefaultCapacity)
      : settings(std::move(device_settings)),
        memory(regions),
        directory(nodes),
        random(seed),
        outbox(pool, counters, settings.send_burst),
        deferred(deferred_capacity) {
    const path::Reach widest =
        settings.routing.clos ? settings.routing.clos->widest() : path::Reach::kT0;
    for (int reach = 0; reach <= static_cast<int>(widest); ++reach) {
      profiles.emplace_back(settings.routing, settings.planes(), settings.address.is_v4(),
                            static_cast<path::Reach>(reach), random);
    }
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
  std::vector<path::EvProfile> profiles;    // by reach
  uint8_t backlog = 0;                      // in quarters of the fullest receive ring
  const uint8_t* placed_through = nullptr;  // where the next payload will most likely go
  Counters counters;
  Outbox outbox;
  DeferredPool deferred;
};

}  // namespace mrc::transport
