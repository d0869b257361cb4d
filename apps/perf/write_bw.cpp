// mrc_write_bw: measures the bandwidth of RDMA writes between two processes, like ib_write_bw.
#include "perf/write/rounds.hpp"

int main(int argc, char** argv) {
  return mrc::perf::run_tool(mrc::perf::Tool::kBandwidth, argc, argv);
}
