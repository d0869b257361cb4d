// Which polls of empty CQs run the engine.
#include "engine/cq_sweep.hpp"

#include <vector>

#include "support/catch.hpp"

using namespace mrc;

namespace {

// Polls `cqs` CQs in turn, 100 times over, and returns how often the engine ran for each round.
// Each run moves `bytes` of payload.
double runs_per_round(size_t cqs, uint64_t bytes) {
  engine::CqSweep sweep;
  transport::Counters counters;
  std::vector<engine::CqSweep::Mark> marks(cqs);
  int runs = 0;
  for (size_t poll = 0; poll < 100 * cqs; ++poll) {
    if (!sweep.take_run(marks[poll % cqs], counters)) continue;
    ++runs;
    counters.data_bytes += bytes;
  }
  return runs / 100.0;
}

}  // namespace

TEST_CASE("every poll runs the engine if the program has one CQ, or the engine is idle") {
  CHECK(runs_per_round(1, 1 << 17) == 1);
  CHECK(runs_per_round(65, 0) == 65);
}

TEST_CASE("a program gets round many CQs within a few bursts, and the bursts go on") {
  CHECK(runs_per_round(2, 1 << 17) >= 1);
  CHECK(runs_per_round(65, 1 << 17) <= 2);
  CHECK(runs_per_round(6500, 1 << 17) >= 100);
}
