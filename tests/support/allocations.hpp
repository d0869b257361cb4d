// Hooks for counting a thread's heap allocations and for making them fail. They work by replacing
// the global operator new, so they do not see direct calls of malloc.
#pragma once

#include <cstdint>
#include <utility>

#include "base/non_movable.hpp"

namespace mrc::test {

// Adds this thread's calls of operator new to `*count`. Scopes nest, and only the innermost counts.
// A null `count` hides the test's own allocations from an outer scope.
class CountAllocations : NonMovable {
 public:
  explicit CountAllocations(uint64_t* count) : outer_(std::exchange(current(), count)) {}
  ~CountAllocations() { current() = outer_; }

  static uint64_t*& current();

 private:
  uint64_t* outer_;
};

// If a judge is set, operator new calls the judge on this thread, and fails if the answer is true.
using AllocationJudge = bool (*)();
AllocationJudge& allocation_judge();

}  // namespace mrc::test
