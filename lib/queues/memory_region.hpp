// A registered memory region (MR), and the table that finds a region by its key.
//
// One key serves as both lkey and rkey, and is valid for as long as the MemoryRegion lives. This
// class does not pin the memory, so the program must keep the memory mapped until the region is
// deregistered.
#pragma once

#include <infiniband/verbs.h>

#include "base/non_movable.hpp"
#include "queues/id_table.hpp"
#include "queues/placement.hpp"

namespace mrc::transport {

// Identifies a protection domain.
enum class DomainId : uint32_t {};

class MemoryRegion;
using MemoryTable = IdTable<const MemoryRegion, 32>;

class MemoryRegion : NonMovable {
 public:
  // What a region covers, and who may use it.
  struct Extent {
    DomainId domain;
    uint8_t* start;
    uint64_t length;
    // Work requests name the byte at `start` by this address, both locally and remotely.
    uint64_t iova;
    // These are the IBV_ACCESS_* flags.
    unsigned access;
  };

  MemoryRegion(MemoryTable& table, const Extent& extent)
      : table_(table), extent_(extent), key_(table.insert(this)) {}
  // Enters the region under a key that another table has issued.
  MemoryRegion(MemoryTable& table, const Extent& extent, uint32_t key)
      : table_(table), extent_(extent), key_(key) {
    table.insert_as(key, this);
  }
  ~MemoryRegion() { table_.erase(key_); }

  uint32_t key() const { return key_; }
  const Extent& extent() const { return extent_; }
  // Re-registers the region. The key stays the same.
  void change(const Extent& extent) {
    extent_ = extent;
    exceeds_caches_ = transport::exceeds_caches(extent.length);
  }
  bool exceeds_caches() const { return exceeds_caches_; }
  // Returns whether overlapping writes to the region may land in any order, even on a QP that keeps
  // RC's ordering.
  bool relaxed() const { return (extent_.access & IBV_ACCESS_RELAXED_ORDERING) != 0; }

  // Translates a work request's `address` to a pointer, so that `iova` gives `start`. Returns null
  // unless the region belongs to `domain`, grants all of `rights` and contains all `length` bytes.
  // `rights` has IBV_ACCESS_* flags, and is 0 for a local read.
  uint8_t* locate(DomainId domain, unsigned rights, uint64_t address, uint64_t length) const {
    return allows(domain, rights) && contains(address, length) ? at(address) : nullptr;
  }
  // These three functions are the steps of locate().
  bool allows(DomainId domain, unsigned rights) const {
    return domain == extent_.domain && (extent_.access & rights) == rights;
  }
  bool contains(uint64_t address, uint64_t length) const {
    const uint64_t offset = address - extent_.iova;
    return offset <= extent_.length && length <= extent_.length - offset;
  }
  uint8_t* at(uint64_t address) const { return extent_.start + (address - extent_.iova); }

 private:
  MemoryTable& table_;
  Extent extent_;
  bool exceeds_caches_ = transport::exceeds_caches(extent_.length);
  uint32_t key_;
};

}  // namespace mrc::transport
