#include "queues/deferred_work.hpp"

#include <algorithm>
#include <utility>

#include "queues/placement.hpp"

namespace mrc::transport {

DeferredList::~DeferredList() {
  while (front_ != nullptr) pop_front();
}

DeferredWork* DeferredList::insert(wire::Psn psn) {
  DeferredWork* work = pool_.take();
  if (work == nullptr) return nullptr;
  DeferredWork* earlier = back_;
  while (earlier != nullptr && earlier->psn.is_after(psn)) earlier = earlier->earlier;
  work->earlier = earlier;
  work->later = std::exchange(earlier != nullptr ? earlier->later : front_, work);
  (work->later != nullptr ? work->later->earlier : back_) = work;
  work->placed_begin = work->placed_end = nullptr;
  work->psn = psn;
  work->has_immediate = false;
  work->held_size = 0;
  return work;
}

void DeferredList::pop_front() {
  DeferredWork* work = std::exchange(front_, front_->later);
  (front_ != nullptr ? front_->earlier : back_) = nullptr;
  if (work->placed_begin != nullptr) --placed_ranges_;
  pool_.give_back(work);
}

void DeferredList::mark_placed(DeferredWork& work, const uint8_t* begin, size_t size) {
  work.placed_begin = begin;
  work.placed_end = begin + size;
  ++placed_ranges_;
}

void DeferredList::place_around_later(wire::Psn psn, uint8_t* destination, const uint8_t* source,
                                      size_t size) const {
  if (placed_ranges_ == 0) return place(destination, source, size);
  const uint8_t* const end = destination + size;
  for (const uint8_t* cursor = destination; cursor < end;) {
    const uint8_t* covered_to = cursor;
    const uint8_t* free_to = end;
    for (const DeferredWork* work = back_; work != nullptr && work->psn.is_after(psn);
         work = work->earlier) {
      if (work->placed_begin > cursor) {
        free_to = std::min(free_to, work->placed_begin);
      } else if (work->placed_end > covered_to) {
        covered_to = work->placed_end;
      }
    }
    if (covered_to == cursor) {
      const ptrdiff_t offset = cursor - destination;
      place(destination + offset, source + offset, static_cast<size_t>(free_to - cursor));
      cursor = free_to;
    } else {
      cursor = covered_to;
    }
  }
}

}  // namespace mrc::transport
