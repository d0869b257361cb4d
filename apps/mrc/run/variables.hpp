// The environment variables that make Open MPI, UCX, libfabric and NCCL choose mrc0.
// docs/applications.md lists them with their reasons.
#pragma once

namespace mrc::cli {

// Sets each variable that the user has not set.
void set_application_variables();

}  // namespace mrc::cli
