// mrc_mesh_bw: measures the bandwidth of RDMA writes among many hosts at once, and names the
// hosts and planes that are faulty.
#include "perf/common/program.hpp"
#include "perf/mesh/rank.hpp"

int main(int argc, char** argv) {
  using namespace mrc::perf;
  return run_program("mrc_mesh_bw", [=] {
    if (const auto options = mesh::parse_mesh_options(argc, argv)) mesh::run_mesh(*options);
  });
}
