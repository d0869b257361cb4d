#pragma once

#include <infiniband/verbs.h>

#include "base/non_movable.hpp"
#include "queues/id_table.hpp"

namespace mrc::transport {

enum class DomainId : uint32_t {};

class MemoryRegion;
using MemoryTable = IdTable<const MemoryRegion, 32>;

// Memory that may be reached by key for as long as this object lives.
class MemoryRegion : NonMovable {
 public:
  struct Extent {
    DomainId domain;
    uint8_t* start;
    uint64_t length;
    uint64_t iova;  // the address that work requests use for `start`
    unsigned access;
  };

  MemoryRegion(MemoryTable& table, const Extent& extent)
      : table_(table), extent_(extent), key_(table.insert(this)) {}
  ~MemoryRegion() { table_.erase(key_); }

  uint32_t key() const { return key_; }
  const Extent& extent() const { return extent_; }
  void change(const Extent& extent) { extent_ = extent; }
  bool relaxed() const { return (extent_.access & IBV_ACCESS_RELAXED_ORDERING) != 0; }

  // Null unless the domain, the rights and all `length` bytes are this region's.
  uint8_t* locate(DomainId domain, unsigned rights, uint64_t address, uint64_t length) const {
    const uint64_t offset = address - extent_.iova;
    const bool allowed = domain == extent_.domain && (extent_.access & rights) == rights &&
                         offset <= extent_.length && length <= extent_.length - offset;
    return allowed ? extent_.start + offset : nullptr;
  }

 private:
  MemoryTable& table_;
  Extent extent_;
  uint32_t key_;
};

}  // namespace mrc::transport
