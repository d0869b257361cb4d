#include "runtime/runner/load_gauge.hpp"

#include "support/catch.hpp"

using namespace mrc;

TEST_CASE("bursts make an engine busy until they stop, and a ping-pong does not") {
  runtime::LoadGauge gauge;
  Instant now{1s};
  const auto run = [&](uint64_t packets, Duration interval, Duration time) {
    bool is_busy = false;
    for (const Instant end = now + time; now < end; now += interval)
      is_busy = gauge.on_run(packets, now);
    return is_busy;
  };
  CHECK_FALSE(run(1, 1us, 5ms));
  CHECK_FALSE(run(32, 500us, 5ms));
  CHECK(run(32, 10us, 1ms));
  CHECK(run(1, 5us, 5ms));
  CHECK_FALSE(run(0, 5us, 3ms));
}
