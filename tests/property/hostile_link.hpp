// A random fabric whose links do their worst, for the property tests. Frames are lost, delayed,
// duplicated, trimmed, marked and corrupted, but one plane always carries frames of every size.
#pragma once

#include <array>
#include <functional>

#include "support/stream.hpp"

namespace mrc::test {

template <typename T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.below(choices.size())];
}

TestFabric random_fabric(Random& random);

// Calls `run` with the seed of each schedule. There are `usual` schedules, unless
// MRC_TEST_SCHEDULES and MRC_TEST_FIRST_SCHEDULE choose others. `tag` is that of the test.
void for_each_schedule(uint64_t usual, const char* tag, const std::function<void(uint64_t)>& run);

class HostileLink : NonMovable {
 public:
  HostileLink(Testbed& bed, Random& random) : bed_(bed), random_(random) {}

  // Takes over the testbed's links and ports. `watch` sees each frame as it was sent, once its fate
  // is decided.
  void attach(path::Plane planes, std::function<void(const Flight&)> watch);
  // Now and then, this stops an engine for a while, as if it had lost its core.
  void perhaps_stall();

 private:
  void tamper(Flight& flight);
  void corrupt(Flight& flight);

  Testbed& bed_;
  Random& random_;
  std::function<void(const Flight&)> watch_;
  Instant start_ = bed_.now();
  double loss_ = pick(random_, {0.0, 0.01, 0.1, 0.3});
  double loss_of_large_frames_ = pick(random_, {0.0, 0.0, 0.0, 0.3});
  bool has_links_ = random_.chance(0.4);
  // A plane's two directions are neighbours here.
  std::array<TestLink, size_t{2} * path::kMaxPlanes> links_;
  double duplication_ = pick(random_, {0.0, 0.05, 0.5});
  double corruption_ = pick(random_, {0.0, 0.05});
  double congestion_ = pick(random_, {0.0, 0.0, 0.1});
  uint32_t jitter_ = pick(random_, {1, 20'000, 500'000});
  Duration skew_ = pick<Duration>(random_, {0us, 100us});
  uint32_t dead_plane_ = random_.below(path::kMaxPlanes);
  Duration outage_ = pick<Duration>(random_, {0ms, 1ms, 100ms});
};

}  // namespace mrc::test
