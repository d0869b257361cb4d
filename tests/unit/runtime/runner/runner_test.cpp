// The parts of Runner that need no engine.
#include "runtime/runner/runner.hpp"

#include <mutex>
#include <thread>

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

TEST_CASE("a thread that retakes an engine's lock at once goes behind an overdue waiter") {
  runtime::EngineLock lock;
  for (int turn = 0; turn < 20; ++turn) {
    bool waiter_has_run = false;
    std::unique_lock held(lock);
    const std::jthread waiter([&] {
      const std::lock_guard its_turn(lock);
      waiter_has_run = true;
    });
    const Instant deadline = Runner::now() + 20s;
    while (!lock.has_overdue_waiter() && Runner::now() < deadline) std::this_thread::sleep_for(1ms);
    held.unlock();
    held.lock();
    CHECK(waiter_has_run);
    held.unlock();
  }
}
