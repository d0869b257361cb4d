// mrc_mesh_bw: measures the bandwidth of RDMA writes among many hosts at once.
#include "perf/common/program.hpp"
#include "perf/mesh/rank.hpp"

int main(int argc, char** argv) {
  return mrc::perf::run_program("mrc_mesh_bw", [=] {
    if (const auto options = mrc::perf::parse_mesh_options(argc, argv))
      mrc::perf::run_mesh(*options);
  });
}
