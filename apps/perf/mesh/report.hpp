// The report of mrc_mesh_bw, which rank 0 prints and may also write as JSON: each pair's rate, the
// totals, the table of hosts by planes, and the findings.
#pragma once

#include <span>

#include "perf/mesh/evidence.hpp"
#include "perf/mesh/plan.hpp"
#include "perf/mesh/rates.hpp"
#include "perf/mesh/verdict.hpp"

namespace mrc::perf::mesh {

// Throws an Error if the JSON file cannot be written.
void report(const MeshOptions& options, std::span<const RankEvidence> ranks, const Rates& rates,
            std::span<const Finding> findings);

}  // namespace mrc::perf::mesh
