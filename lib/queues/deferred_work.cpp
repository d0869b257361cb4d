#include "queues/deferred_work.hpp"

#include <algorithm>

#include "queues/placement.hpp"

namespace mrc::transport {
namespace {

// A QP's own records are enough for the default number of immediates in flight. In a small pool,
// such as a simulated host's, they are fewer.
constexpr size_t kMostOwnRecords = 32;
constexpr size_t kSharedPerOwnRecord = 16;
// A record that lies further than this from the end of the list goes in the tree.
constexpr int kLongestWalk = 32;

}  // namespace

DeferredPool::DeferredPool(size_t capacity)
    : shared_records_(static_cast<int64_t>(capacity)),
      shared_left_(shared_records_),
      own_records_(std::min(kMostOwnRecords, capacity / kSharedPerOwnRecord)) {}

// Each QP also adds the record for its expected PSN.
void DeferredPool::add_qp() {
  const size_t records = static_cast<size_t>(shared_records_) + (qps_ + 1) * (own_records_ + 1);
  records_.reserve(records);
  ranges_.reserve(records * PlacedRanges::kRangesPerPacket);
  ++qps_;
}

// The last of the records decides.
bool DeferredPool::allows(size_t others, size_t count, Deferral reason) const {
  if (others + count <= own_records_ || reason == Deferral::kExpected) return true;
  const auto shared_held = static_cast<int64_t>(others + count - 1 - own_records_);
  const int64_t left = shared_left_ - std::min(shared_held, static_cast<int64_t>(count - 1));
  return shared_held < left - (reason == Deferral::kBehindUnreceived ? shared_records_ / 2 : 0);
}

DeferredList::DeferredList(DeferredPool& pool)
    : pool_(pool),
      recent_(Allocator<DeferredWork>(pool.records_)),
      stragglers_(Allocator<Straggler>(pool.records_)),
      placed_(pool.ranges_) {
  pool_.add_qp();
}

DeferredList::~DeferredList() {
  while (size_ > 0) pop_front();
  pool_.remove_qp();
}

// These functions stay out of line, so that they add nothing to the path of a packet in order.
[[gnu::noinline]] DeferredWork& DeferredList::insert(wire::Psn psn) {
  pool_.take(size_++);
  auto next = recent_.end();
  int steps = 0;
  for (; steps < kLongestWalk && next != recent_.begin() && std::prev(next)->psn.is_after(psn);
       ++steps)
    --next;
  DeferredWork& work = steps < kLongestWalk ? *recent_.emplace(next)
                                            : stragglers_.emplace(psn, DeferredWork{})->second;
  work.psn = psn;
  return work;
}

[[gnu::noinline]] void DeferredList::pop_front() {
  const DeferredWork& work = *front();
  if (work.placed_size > 0) placed_.forget(work.psn, work.placed, work.placed_size);
  if (front_is_straggler()) {
    stragglers_.erase(stragglers_.begin());
  } else {
    recent_.pop_front();
  }
  pool_.give_back(--size_);
}

[[gnu::noinline]] void DeferredList::place_and_protect(DeferredWork& work, uint8_t* destination,
                                                       const uint8_t* source, size_t size) {
  work.placed = destination;
  work.placed_size = static_cast<uint32_t>(size);
  placed_.place_and_record(work.psn, destination, source, size);
}

void DeferredList::place_around_later(wire::Psn psn, uint8_t* destination, const uint8_t* source,
                                      size_t size) const {
  if (placed_.empty()) return place(destination, source, size);
  placed_.place_around_later(psn, destination, source, size);
}

}  // namespace mrc::transport
