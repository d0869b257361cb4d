// Finds a small set of faults that explains which loop probes failed, by greedy set cover. A loop
// is the route of a probe that goes into the fabric and back to its sender. A cause is a switch or
// link that could be at fault. The caller numbers the loops and the causes, each from 0, and this
// file knows them only by those numbers.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace mrc::mapper {

// The numbers of the loops that pass through one cause, in ascending order.
using Loops = std::vector<size_t>;
// The numbers of the causes that could each be one and the same fault, in ascending order. The
// probes cannot tell these causes apart.
using Suspects = std::vector<size_t>;

// What the probes on one loop have shown.
enum class Verdict : unsigned char {
  kClean,   // The loop works, which clears every cause on it.
  kUnsure,  // The loop gives no evidence either way.
  kBad,     // Some cause on the loop is at fault.
};

// Finds the faults that explain the bad loops. `loops_of_cause[c]` lists the loops through cause c,
// and `verdict_of_loop[l]` is the verdict on loop l.
//
// Returns one entry for each fault: a cause that was picked, together with every other cause that
// would explain the same bad loops. No cause on a clean loop is returned, so a bad loop stays
// unexplained if all of its causes lie on clean loops too. The search is greedy, so the number of
// faults is small, but not always the least possible.
std::vector<Suspects> cover(std::span<const Loops> loops_of_cause,
                            std::span<const Verdict> verdict_of_loop);

}  // namespace mrc::mapper
