#pragma once

#include <utility>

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
        evs(settings.routing, settings.planes(), settings.address.is_v4(), random),
        outbox(pool, counters),
        deferred(deferred_capacity) {}

  const Settings settings;
  const MemoryTable& memory;
  Directory& directory;
  Random random;
  path::EvProfile evs;
  Counters counters;
  Outbox outbox;
  DeferredPool deferred;
};

}  // namespace mrc::transport
