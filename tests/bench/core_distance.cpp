// Prints how many nanoseconds a cache line takes from one core to another. On a virtual machine
// this can change from second to second, and shared-memory throughput with it.
//
//   core_distance CORE CORE
#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace {

constexpr int kWarmUp = 200;
constexpr int kRounds = 2000;

void pin_to(const char* core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(std::strtoul(core, nullptr, 10), &set);
  sched_setaffinity(0, sizeof set, &set);
}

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
    for (int round = 0; round < kWarmUp + kRounds; ++round) hit(2 * round + 1);
  });
  pin_to(argv[1]);
  for (int round = 0; round < kWarmUp; ++round) hit(2 * round);
  const auto start = std::chrono::steady_clock::now();
  for (int round = kWarmUp; round < kWarmUp + kRounds; ++round) hit(2 * round);
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  partner.join();
  std::printf("%.0f\n", elapsed.count() / (2 * kRounds));
}
