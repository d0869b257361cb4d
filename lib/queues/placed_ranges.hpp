// The memory that one QP's early packets have filled, with the highest PSN that wrote each byte. A
// packet is early if it arrives before a packet with a lower PSN. With RC's ordering, the late
// packet must not overwrite the early packet's bytes.
//
// The ranges are disjoint and sorted by address. An operation costs one search of a tree, plus a
// step for each range that the packet overlaps, which is at most a step for each byte.
#pragma once

#include <set>

#include "queues/block_pool.hpp"
#include "wire/psn.hpp"

namespace mrc::transport {

class PlacedRanges {
 public:
  struct Range {
    // A range may change while it is in the set, as long as it overlaps no other.
    mutable const uint8_t* begin;
    mutable const uint8_t* end;
    mutable wire::Psn psn;
  };
  using Pool = BlockPool<Range>;
  // Each range starts where some packet starts or ends, so the pool needs this many blocks for each
  // packet that is recorded.
  static constexpr size_t kRangesPerPacket = 2;

  explicit PlacedRanges(Pool& pool) : ranges_(Pool::Allocator<Range>(pool)) {}

  bool empty() const { return ranges_.empty(); }
  // Places bytes of packet `psn`, but skips those that packets with higher PSNs have filled.
  void place_around_later(wire::Psn psn, uint8_t* destination, const uint8_t* source,
                          size_t size) const;
  // Acts like place_around_later(), and also records the bytes that it places. Each call needs
  // kRangesPerPacket blocks of the pool, and a `size` above 0.
  void place_and_record(wire::Psn psn, uint8_t* destination, const uint8_t* source, size_t size);
  // Undoes the recording of a packet, which must have the lowest PSN of those recorded.
  void forget(wire::Psn psn, const uint8_t* destination, size_t size);

 private:
  struct ByEnd {
    using is_transparent = void;
    bool operator()(const Range& a, const Range& b) const { return a.end < b.end; }
    bool operator()(const uint8_t* address, const Range& range) const {
      return address < range.end;
    }
  };
  using Ranges = std::set<Range, ByEnd, Pool::Allocator<Range>>;

  Ranges::const_iterator first_ending_after(const uint8_t* address) const;
  // Calls `visit` with the start and end of each longest stretch of these bytes that no packet
  // after `psn` has filled, and with the first range that ends after that start. `visit` may change
  // the ranges that overlap its stretch.
  template <typename Visit>
  void each_gap(wire::Psn psn, uint8_t* begin, size_t size, Visit visit) const;
  // Inserts `range`, and cuts its bytes out of the other ranges. `next` is the first range that
  // ends after the start of `range`.
  void overwrite(Ranges::const_iterator next, const Range& range);

  Ranges ranges_;
};

}  // namespace mrc::transport
