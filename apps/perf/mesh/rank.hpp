// The course of mrc_mesh_bw in one process, which is called a rank as in MPI. The rank meets the
// others, connects its QPs, writes, and checks what it received. Only rank 0 prints the report.
#pragma once

#include "perf/mesh/plan.hpp"

namespace mrc::perf {

void run_mesh(const MeshOptions& options);

}  // namespace mrc::perf
