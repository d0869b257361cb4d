// Prints how many nanoseconds a cache line takes from one core to another. On a virtual machine
// this can change from second to second, and shared-memory throughput with it.
//
//   core_distance CORE CORE

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

#include "pinning.hpp"

namespace {

// The result is the median of several batches, since the cores may have other work.
constexpr int kBatches = 21;
constexpr int kRounds = 100;

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  alignas(128) std::atomic<int> ball = 0;
  const auto hit = [&](int expected) {
    while (ball.load(std::memory_order_acquire) != expected) continue;
    ball.store(expected + 1, std::memory_order_release);
  };
  pin_to(argv[2]);
  std::thread partner([&] {
    for (int round = 0; round < kBatches * kRounds; ++round) hit(2 * round + 1);
  });
  pin_to(argv[1]);
  std::array<std::chrono::duration<double, std::nano>, kBatches> times{};
  for (int batch = 0; batch < kBatches; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < kRounds; ++round) hit(2 * (batch * kRounds + round));
    times[batch] = std::chrono::steady_clock::now() - start;
  }
  partner.join();
  std::sort(times.begin(), times.end());
  std::printf("%.0f\n", times[kBatches / 2].count() / (2 * kRounds));
}
