// Which few causes explain a set of loops. Causes and loops are known by their numbers.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace mrc::mapper {

// The loops through a cause, in ascending order.
using Loops = std::vector<size_t>;
// Causes of which any one would do, in ascending order.
using Suspects = std::vector<size_t>;

enum class Verdict : unsigned char {
  kClean,   // clears every cause on it
  kUnsure,  // says nothing
  kBad,
};

// The fewest causes, or nearly, that lie on every bad loop and on no clean one.
std::vector<Suspects> cover(std::span<const Loops> causes, std::span<const Verdict> loops);

}  // namespace mrc::mapper
