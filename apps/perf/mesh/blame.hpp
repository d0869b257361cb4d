// Finds the hosts that explain a set of faulty paths. A path is one direction between two ranks.
//
// A fault on a path lies with its sender, with its receiver, or in the fabric between them. A rank
// that sends well to anyone is cleared as a sender, and likewise as a receiver. If that clears one
// end of a faulty path, the other end is guilty. The two directions are kept apart, because a port
// can fail in one alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <vector>

namespace mrc::perf::mesh {

// The result of testing one path for one symptom. Leave out a path whose result is in doubt.
struct TestedPath {
  uint32_t from;
  uint32_t to;
  bool faulty;
};

struct Blame {
  enum class Kind : uint8_t {
    kGuilty,
    // The fault may be at either end of the path, or between them.
    kAmbiguous,
    // No path is sound, so the fault is more likely in what the ranks share.
    kEveryone,
  };

  uint32_t rank;
  Kind kind;
  // This is the index of a faulty path of the rank.
  size_t path;
};

// Returns at most one Blame for each rank, in the order of the ranks. `known` has the ranks that
// were already found faulty. They explain their own paths, and are not returned again.
std::vector<Blame> assign_blame(std::span<const TestedPath> paths, const std::set<uint32_t>& known);

}  // namespace mrc::perf::mesh
