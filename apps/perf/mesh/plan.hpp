// The options of mrc_mesh_bw, and its traffic pattern: the list of which rank writes to which. A
// rank is one process of the run, as in MPI. Every rank works out that list for itself, so all
// ranks must have the same options.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "perf/common/options.hpp"

namespace mrc::perf::mesh {

struct MeshOptions {
  // These are the options that mrc_mesh_bw shares with mrc_write_bw. Here `host` is rank 0's host,
  // `qps` counts the QPs of one pair of ranks, and `sizes` has one entry.
  Options endpoint;
  // The pattern is "permutation", "ring", "incast" (to rank 0) or "all-to-all".
  std::string pattern = "permutation";
  // This process's rank counts from 0, and `ranks` is the number of processes.
  uint32_t rank = 0;
  uint32_t ranks = 0;
  // The seed chooses the permutation.
  uint64_t seed = 1;
  // With `check`, any finding fails the run. A host under `least_gbps` is a finding.
  bool check = false;
  double least_gbps = 0;
};

// Returns nothing after printing the help or the version. Throws an Error with EINVAL on bad usage.
std::optional<MeshOptions> parse_mesh_options(int argc, const char* const* argv);

struct RankPair {
  uint32_t from;
  uint32_t to;
};

// Returns the pairs of the chosen pattern, in the same order at every rank.
std::vector<RankPair> pairs_of(const MeshOptions& options);

}  // namespace mrc::perf::mesh
