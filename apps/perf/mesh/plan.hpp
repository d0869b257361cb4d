// What mrc_mesh_bw is to do, and who sends to whom.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "perf/options.hpp"

namespace mrc::perf {

struct MeshOptions {
  Options endpoint;  // `host` is rank 0's, `qps` is per pair, and there is one size
  std::string pattern = "permutation";
  uint32_t rank = 0;
  uint32_t ranks = 0;
  uint64_t seed = 1;
};

// Gives nothing after printing the help or the version. Throws an Error with EINVAL on bad usage.
std::optional<MeshOptions> parse_mesh_options(int argc, const char* const* argv);

struct Pair {
  uint32_t from;
  uint32_t to;
};

// The same list at every rank.
std::vector<Pair> pairs_of(const MeshOptions& options);

// Jain's index: 1 if all rates are equal, and 1/n if one has it all.
double fairness(const std::vector<double>& rates);

}  // namespace mrc::perf
