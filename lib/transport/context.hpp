#pragma once

#include "base/time.hpp"
#include "transport/deferred_work.hpp"
#include "transport/memory_region.hpp"
#include "transport/outbox.hpp"
#include "transport/settings.hpp"

namespace mrc::transport {

// Everything outside itself that a QP touches. It holds no port and no clock.
struct Context : Pinned {
  Context(Settings device_settings, const MemoryTable& regions, wire::FramePool& pool,
          uint64_t seed, size_t deferred_capacity = DeferredPool::kDefaultCapacity)
      : settings(std::move(device_settings)),
        memory(regions),
        random(seed),
        evs(settings.routing, settings.planes(), settings.address.is_v4(), random),
        outbox(pool, counters),
        deferred(deferred_capacity) {}

  const Settings settings;
  const MemoryTable& memory;
  Random random;
  path::EvProfile evs;
  Counters counters;
  Outbox outbox;
  DeferredPool deferred;
};

}  // namespace mrc::transport
