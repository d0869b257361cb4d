// Finds a small set of faults that explains which loop probes failed, by greedy set cover. A loop
// is the route of a probe that goes into the fabric and back to its sender. A cause is a switch or
// link that could be at fault. Both are identified by their indexes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace mrc::mapper {

// The loops that pass through one cause, in ascending order.
using Loops = std::vector<size_t>;
// Causes that explain the same failures equally well, in ascending order.
using Suspects = std::vector<size_t>;

enum class Verdict : unsigned char {
  kClean,   // The loop works, which clears every cause on it.
  kUnsure,  // The loop gives no evidence either way.
  kBad,     // Some cause on the loop is at fault.
};

// Returns nearly the fewest causes such that every bad loop has one and no clean loop has any. Each
// entry lists the alternatives for one fault.
std::vector<Suspects> cover(std::span<const Loops> causes, std::span<const Verdict> loops);

}  // namespace mrc::mapper
