// The course of mrc_mesh_bw in one process, which is called a rank as in MPI. The rank meets the
// others, connects its QPs, writes, checks what it received, and probes its planes. Only rank 0
// prints the report.
#pragma once

#include "perf/mesh/plan.hpp"

namespace mrc::perf::mesh {

// Throws an Error at every rank if a pair's writes failed, or if --check rejects the cluster.
void run_mesh(const MeshOptions& options);

}  // namespace mrc::perf::mesh
