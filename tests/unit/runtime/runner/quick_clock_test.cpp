#include "runtime/runner/quick_clock.hpp"

#include <utility>

#include "support/catch.hpp"

using namespace mrc;

namespace {

struct FakeClocks {
  static Instant time() { return ++readings, truth; }
  static uint64_t ticks() { return counter; }

  static inline Instant truth;
  static inline uint64_t counter = 0;
  static inline int readings = 0;
};

// Reads the clock every 100 ns for 30 ms, and returns its greatest error.
Duration worst_error(runtime::QuickClock<FakeClocks>& clock, uint64_t ticks_per_step) {
  Duration worst{};
  Instant last = kLongAgo;
  bool went_back = false;
  for (int step = 0; step < 300000; ++step) {
    FakeClocks::truth += 100ns;
    FakeClocks::counter += ticks_per_step;
    const Instant time = clock.now();
    went_back |= time < std::exchange(last, time);
    worst = std::max(worst, std::chrono::abs(time - FakeClocks::truth));
  }
  CHECK_FALSE(went_back);
  return worst;
}

}  // namespace

TEST_CASE("the quick clock seldom reads the clock, and a wayward counter misleads it little") {
  runtime::QuickClock<FakeClocks> clock;
  FakeClocks::truth = Instant(1s);
  CHECK(worst_error(clock, 0) == 0ns);
  CHECK(worst_error(clock, 260) <= 20us);
  FakeClocks::readings = 0;
  CHECK(worst_error(clock, 260) <= 2ns);
  CHECK(FakeClocks::readings <= 1501);

  FakeClocks::counter -= 1000000;
  CHECK(worst_error(clock, 260) <= 20us);
  FakeClocks::counter += uint64_t{1} << 40;
  CHECK(worst_error(clock, 260) <= 20us);
  CHECK(worst_error(clock, 520) <= 20us);
  CHECK(worst_error(clock, 260) <= 20us);
  CHECK(worst_error(clock, 260) <= 2ns);
}
