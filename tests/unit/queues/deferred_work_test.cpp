// What early packets leave in memory, and what they cost.
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "support/catch.hpp"
#include "support/connection.hpp"
#include "support/instructions.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

std::vector<int32_t> shuffled(int32_t first, int32_t end, Random& random) {
  std::vector<int32_t> numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  for (size_t i = numbers.size(); i > 1; --i) std::swap(numbers[i - 1], numbers[random.below(i)]);
  return numbers;
}

// The engine may read beyond a short frame, within a buffer of the usual size.
void dispatch(End& end, const Flight& flight) {
  std::array<uint8_t, wire::kFrameCapacity> buffer;
  std::copy(flight.bytes.begin(), flight.bytes.end(), buffer.begin());
  end.node.engine.dispatch({buffer.data(), nullptr, static_cast<uint32_t>(flight.bytes.size())}, 0,
                           end.bed.now());
}

}  // namespace

TEST_CASE("overlapping writes in any order leave what they would in PSN order") {
  Random random(seed());
  Connection c({.ordering = transport::Ordering::kRc, .first_psn = 0xFFFF00, .memory = 4096});
  Impostor peer(c.a, c.b);
  constexpr int32_t kAtOnce = 100;
  Bytes expected(4096);
  for (int32_t first = 0; first < 100 * kAtOnce; first += kAtOnce) {
    const uint32_t span = 1 + random.below(3000);
    // With a coarse grain, many writes have the same bounds.
    const uint32_t grain = random.chance(0.5) ? 1 : 256;
    std::vector<Flight> flights;
    for (int32_t packet = first; packet < first + kAtOnce; ++packet) {
      const Impostor::Write write{
          .packet = packet,
          .offset = random.below(span) / grain * grain,
          .length = random.below(random.chance(0.5) ? 300 : 1024) / grain * grain,
          .fill = static_cast<uint8_t>(packet)};
      std::fill_n(&expected[write.offset], write.length, write.fill);
      flights.push_back(peer.make(write));
    }
    for (const int32_t index : shuffled(0, kAtOnce, random)) dispatch(c.b, flights[index]);
    if (c.b.memory != expected) FAIL("wrong bytes after the packets from " << first);
  }
}

TEST_CASE("a late packet costs little more behind 4,000 early packets than behind 100", "[huge]") {
  const uint32_t slots = GENERATE(1, 8, 4096);
  const auto cost_behind = [&](int32_t early) {
    Random random(seed());
    Connection c({.ordering = transport::Ordering::kRc}, {.deferred_capacity = 1 << 14});
    Impostor peer(c.a, c.b);
    const auto write = [&](int32_t packet) {
      return peer.make({.packet = packet, .offset = 256 * random.below(slots), .length = 256});
    };
    for (const int32_t packet : shuffled(10, 10 + early, random)) dispatch(c.b, write(packet));
    // These packets are first deferred themselves, and then finished.
    const std::vector<Flight> late{write(3), write(2), write(1), write(0)};
    const uint64_t cost = instructions_of([&] {
      for (const Flight& flight : late) dispatch(c.b, flight);
    });
    CHECK(c.b.node.counters().messages_received == late.size());
    return cost;
  };
  CHECK(cost_behind(4000) <= 2 * cost_behind(100));
}
