// The parts of Runner that read no clock.
#include "runtime/runner.hpp"

#include "support/catch.hpp"

using namespace mrc;
using runtime::Runner;

TEST_CASE("the background thread takes over before a receive ring is half full") {
  constexpr Duration kLastPollCountsFor = 100us;
  Runner::Setup setup;
  CHECK(Runner::longest_standby(setup) == 4ms);

  // The first is 2,048 full frames at 100 Gb/s.
  setup.ring_fill_time = GENERATE(as<Duration>{}, 670us, 2700us, 6700us);
  CHECK(Runner::longest_standby(setup) + kLastPollCountsFor <= setup.ring_fill_time / 2);
  setup.always_spin = true;
  CHECK(Runner::longest_standby(setup) == 100us);
}
