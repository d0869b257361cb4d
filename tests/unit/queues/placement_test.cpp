// Tests of the copy that puts a packet's payload into registered memory.
#include "queues/placement.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::transport;

namespace {

void place_or_stream(bool streams, uint8_t* destination, const uint8_t* source, size_t size) {
  if (!streams) return place(destination, source, size);
  StreamingPlacer placer(Placer::into_memory());
  placer.add(destination, source, size);
  placer.finish();
}

}  // namespace

TEST_CASE("place copies exactly its bytes, at every alignment") {
  const bool streams = GENERATE(false, true);
  std::array<uint8_t, 400> source{};
  std::iota(source.begin(), source.end(), 1);
  for (size_t offset = 0; offset < 64; ++offset) {
    for (size_t size = 0; size < 330; ++size) {
      alignas(64) std::array<uint8_t, 400> target{};
      auto expected = target;
      std::copy_n(&source[3], size, &expected[offset]);
      place_or_stream(streams, &target[offset], &source[3], size);
      if (target != expected) FAIL("offset " << offset << ", size " << size);
    }
  }
}

TEST_CASE("a watcher of placed memory sees no torn word, and the last byte last") {
  const bool streams = GENERATE(false, true);
  const size_t offset = GENERATE(0, 3, 29);
  const size_t size = GENERATE(21, 4093);
  alignas(64) std::array<uint8_t, 4200> target{};
  std::atomic<int> seen = 0;
  std::atomic<bool> wrong = false;
  constexpr int kRounds = 250;
  std::thread watcher([&] {
    const volatile uint8_t* bytes = target.data();
    const auto* word = reinterpret_cast<const volatile uint64_t*>(&target[(offset + 7) / 8 * 8]);
    for (int round = 1; round <= kRounds; seen = round++) {
      for (int spins = 1; bytes[offset + size - 1] != round; ++spins) {
        const uint64_t value = *word;
        if (value != (value & 0xFF) * 0x0101010101010101) wrong = true;
        if (spins % 20000 == 0) std::this_thread::yield();
      }
      std::atomic_thread_fence(std::memory_order_acquire);
      for (size_t i = size; i-- > 0;) wrong = wrong || bytes[offset + i] != round;
    }
  });
  for (int round = 1; round <= kRounds; ++round) {
    place_or_stream(streams, &target[offset],
                    std::vector<uint8_t>(size, static_cast<uint8_t>(round)).data(), size);
    while (seen != round) std::this_thread::yield();
  }
  watcher.join();
  CHECK_FALSE(wrong);
}

TEST_CASE("the last 64 bytes of each streamed payload wait for the fence") {
  const size_t offset = GENERATE(0, 1, 56, 63);
  constexpr size_t kSize = 2048;
  constexpr size_t kPayloads = 40;
  const std::vector<uint8_t> source(kSize, 7);
  std::vector<uint8_t> target(offset + kPayloads * kSize);
  StreamingPlacer placer(Placer::into_memory());
  for (size_t index = 0; index < kPayloads; ++index)
    placer.add(&target[offset + index * kSize], source.data(), kSize);
  if (Placer::into_memory().stream_start != nullptr)
    CHECK(std::count(target.end() - 64, target.end(), 0) == 64);
  placer.finish();
  CHECK(std::count(target.begin(), target.end(), 7) == kPayloads * kSize);
}
