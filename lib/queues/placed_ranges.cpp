#include "queues/placed_ranges.hpp"

#include <utility>

#include "queues/placement.hpp"

namespace mrc::transport {

// Most writes go to rising addresses, so a new packet lies above all ranges and the oldest packet
// lies below them. Neither case needs a search.
PlacedRanges::Ranges::const_iterator PlacedRanges::first_ending_after(
    const uint8_t* address) const {
  if (ranges_.empty() || address < ranges_.begin()->end) return ranges_.begin();
  if (address >= ranges_.rbegin()->end) return ranges_.end();
  return ranges_.upper_bound(address);
}

// A stretch does not end at the edge of an earlier packet's range, because a copy that was split
// there could tear a word.
template <typename Visit>
void PlacedRanges::each_gap(wire::Psn psn, uint8_t* begin, size_t size, Visit visit) const {
  const uint8_t* const end = begin + size;
  auto first = first_ending_after(begin);
  for (auto range = first; range != ranges_.end() && range->begin < end;) {
    const Range& other = *range++;
    if (!other.psn.is_after(psn)) continue;
    if (begin < other.begin) visit(begin, other.begin, first);
    if (other.end >= end) return;
    begin += other.end - begin;
    first = range;
  }
  visit(begin, end, first);
}

[[gnu::noinline]] void PlacedRanges::place_around_later(wire::Psn psn, uint8_t* destination,
                                                        const uint8_t* source, size_t size) const {
  each_gap(psn, destination, size, [&](uint8_t* begin, const uint8_t* end, auto /*first*/) {
    place(begin, source + (begin - destination), static_cast<size_t>(end - begin));
  });
}

void PlacedRanges::place_and_record(wire::Psn psn, uint8_t* destination, const uint8_t* source,
                                    size_t size) {
  each_gap(psn, destination, size, [&](uint8_t* begin, const uint8_t* end, auto first) {
    place(begin, source + (begin - destination), static_cast<size_t>(end - begin));
    overwrite(first, {begin, end, psn});
  });
}

void PlacedRanges::overwrite(Ranges::const_iterator next, const Range& range) {
  // A program that reuses its buffers overwrites whole ranges, which needs no change to the tree.
  if (next != ranges_.end() && next->begin == range.begin && next->end == range.end) {
    next->psn = range.psn;
    return;
  }
  if (next != ranges_.end() && next->begin < range.begin) {
    const Range rest{range.end, std::exchange(next->end, range.begin), next->psn};
    ++next;
    if (rest.begin < rest.end) next = ranges_.insert(next, rest);
  }
  while (next != ranges_.end() && next->end <= range.end) next = ranges_.erase(next);
  if (next != ranges_.end() && next->begin < range.end) next->begin = range.end;
  ranges_.insert(next, range);
}

void PlacedRanges::forget(wire::Psn psn, const uint8_t* destination, size_t size) {
  auto range = first_ending_after(destination);
  while (range != ranges_.end() && range->begin < destination + size)
    range = range->psn == psn ? ranges_.erase(range) : std::next(range);
}

}  // namespace mrc::transport
