#include "perf/rounds.hpp"

int main(int argc, char** argv) {
  return mrc::perf::run_tool(mrc::perf::Tool::kBandwidth, argc, argv);
}
