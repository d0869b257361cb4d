// mrc_write_lat: measures the latency of RDMA writes between two processes, like ib_write_lat.
#include "perf/write/rounds.hpp"

int main(int argc, char** argv) {
  return mrc::perf::run_tool(mrc::perf::Tool::kLatency, argc, argv);
}
