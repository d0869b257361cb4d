#pragma once

#include <cstdint>
#include <utility>

#include "base/non_movable.hpp"

namespace mrc::test {

// While one of these is the innermost, this thread's calls of operator new add to `*count`.
class CountAllocations : NonMovable {
 public:
  explicit CountAllocations(uint64_t* count) : outer_(std::exchange(current(), count)) {}
  ~CountAllocations() { current() = outer_; }

  static uint64_t*& current();

 private:
  uint64_t* outer_;
};

// While it is set, this thread's calls of operator new ask it whether they are to fail.
using AllocationJudge = bool (*)();
AllocationJudge& allocation_judge();

}  // namespace mrc::test
