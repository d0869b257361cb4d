// A memory region as the whole device knows it. Each engine has its own table of regions, and a
// Registration keeps an entry with the same key in all of them. It changes one table at a time, so
// that registering memory never stops more than one engine.
#pragma once

#include <optional>
#include <vector>

#include "runtime/engine_group.hpp"

namespace mrc::runtime {

// The caller of each function, the destructor included, holds EngineGroup::registration_lock() and
// no engine's lock, unless the function says otherwise.
class Registration : NonMovable {
 public:
  using Extent = transport::MemoryRegion::Extent;

  Registration(EngineGroup& engines, const Extent& extent)
      : extent_(extent), entries_(engines.size()) {
    auto entry = entries_.begin();
    for (EngineSlot& slot : engines) {
      const std::lock_guard held(slot.lock());
      entry->slot = &slot;
      key_ = (entry == entries_.begin() ? entry->region.emplace(slot.memory(), extent)
                                        : entry->region.emplace(slot.memory(), extent, key_))
                 .key();
      ++entry;
    }
  }

  uint32_t key() const { return key_; }
  const Extent& extent() const { return extent_; }
  void change(const Extent& extent) {
    extent_ = extent;
    for (Entry& entry : entries_) {
      const std::lock_guard held(entry.slot->lock());
      if (entry.region) entry.region->change(extent);
    }
  }
  // Makes the key invalid for good. The caller holds the lock of the whole EngineGroup.
  void revoke() {
    for (Entry& entry : entries_) entry.region.reset();
  }

 private:
  // An entry is removed under its engine's lock, so that engine has finished with the memory.
  struct Entry {
    ~Entry() {
      if (!region) return;
      const std::lock_guard held(slot->lock());
      region.reset();
    }

    EngineSlot* slot = nullptr;
    std::optional<transport::MemoryRegion> region;
  };

  Extent extent_;
  uint32_t key_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace mrc::runtime
