// The verdict of mrc_mesh_bw on a cluster: the findings that follow from all the ranks' evidence.
// A finding names a host and one of its planes, or the whole host. A cluster with no finding is
// accepted.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "perf/mesh/evidence.hpp"
#include "perf/mesh/rates.hpp"

namespace mrc::perf::mesh {

struct Finding {
  uint32_t rank;
  // This is empty if the finding is about the whole host.
  std::optional<uint32_t> plane;
  // This is one word, such as "silent".
  std::string symptom;
  // The text says what is wrong, and what to check. Findings about one fault have the same text.
  std::string text;
  // The evidence fits a fault elsewhere as well.
  bool ambiguous = false;
};

// Returns the findings in the order of ranks and planes, with at most one for a plane of a host.
// `window` is the time over which the rates were measured.
std::vector<Finding> judge(std::span<const RankEvidence> ranks, const Rates& rates,
                           Duration window);

}  // namespace mrc::perf::mesh
