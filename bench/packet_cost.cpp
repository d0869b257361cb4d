// Prints the instructions and the cycles that the library spends to send and to receive a packet.
// Two engines run on one core, joined by ports that copy nothing. Sending includes posting,
// handling the acknowledgements and polling the CQ. Receiving includes sending acknowledgements.
//
// Virtual machines seldom have performance counters. So instructions are counted by
// single-stepping, and cycles are the elapsed time divided by the time of one addition.
//
// usage: packet_cost MESSAGE_BYTES
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>

#include "joined_engines.hpp"
#include "sim/host.hpp"
#include "support/instructions.hpp"

using namespace mrc;

namespace {

class Pair {  // NOLINT(clang-analyzer-optin.performance.Padding): in order of construction
 public:
  explicit Pair(uint32_t size)
      : sender_(1, pool_, size), receiver_(2, pool_, size), writer_(sender_, receiver_, size) {}

  // Returns what `meter` measures per packet, for the sender and for the receiver.
  template <typename Meter>
  std::array<double, 2> cost(uint64_t packets, Meter meter) {
    std::array<double, 2> sums{};
    const uint64_t before = receiver_.engine.data_packets();
    while (receiver_.engine.data_packets() < before + packets) {
      now_ += 2us;
      sums[0] += meter([this] { writer_.run(now_); });
      sums[1] += meter([this] { receiver_.engine.poll(now_); });
    }
    for (double& sum : sums) sum /= static_cast<double>(receiver_.engine.data_packets() - before);
    return sums;
  }

 private:
  sim::HeapFrames pool_;
  BenchEnd sender_;
  BenchEnd receiver_;
  Writer writer_;
  Instant now_{1s};
};

constexpr auto kInstructions = [](auto work) {
  return static_cast<double>(test::instructions_of(work));
};

double cycles_per_nanosecond() {
  constexpr int kRounds = 100000;
  return 8 * kRounds / nanoseconds_of([] {
           for (uint64_t sum = 0, step = 1, round = 0; round < kRounds; ++round) {
#pragma GCC unroll 8
             for (int i = 0; i < 8; ++i) asm volatile("" : "+r"(sum += step), "+r"(step));
           }
         });
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 2) return 2;
  const auto pair = std::make_unique<Pair>(std::stoul(argv[1]));
  // A shared host only ever adds time, so the best of many short runs is taken.
  std::array<double, 2> least{1e9, 1e9};
  double frequency = 0;
  for (int run = 0; run < 300; ++run) {
    const auto times = pair->cost(2048, [](auto work) { return nanoseconds_of(work); });
    for (const int side : {0, 1}) least[side] = std::min(least[side], times[side]);
    frequency = std::max(frequency, cycles_per_nanosecond());
  }
  const auto instructions = pair->cost(64, kInstructions);
  fmt::print(R"({{"send instructions": {:.0f}, "send cycles": {:.0f}, )"
             R"("receive instructions": {:.0f}, "receive cycles": {:.0f}}})"
             "\n",
             instructions[0], least[0] * frequency, instructions[1], least[1] * frequency);
}
