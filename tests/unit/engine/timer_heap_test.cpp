// Tests of the heap that holds an engine's timers.
#include "engine/timer_heap.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/random.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("the timer heap gives deadlines in order, through rearming and cancelling") {
  struct Timer {
    size_t timer_slot = SIZE_MAX;
    Instant due = kNever;
  };
  Random random(seed());
  std::vector<Timer> timers(200);
  engine::TimerHeap<Timer> heap;
  for (int step = 0; step < 20000; ++step) {
    Timer& timer = timers[random.below(timers.size())];
    if (const Instant due{Duration(random.below(100000))}; random.chance(0.6)) {
      heap.arm_by(timer, due);
      timer.due = std::min(timer.due, due);
    } else if (random.chance(0.5)) {
      heap.cancel(timer);
      timer.due = kNever;
    } else if (const Instant earliest = heap.earliest(); earliest != kNever) {
      REQUIRE(std::exchange(heap.pop().due, kNever) == earliest);
    }
    const auto sooner = [](const Timer& x, const Timer& y) { return x.due < y.due; };
    REQUIRE(heap.earliest() == std::min_element(timers.begin(), timers.end(), sooner)->due);
  }
}
