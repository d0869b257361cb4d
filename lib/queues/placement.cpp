#include "queues/placement.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace mrc::transport {
namespace {

using Vector16 = uint64_t __attribute__((vector_size(16)));
using Vector32 = uint64_t __attribute__((vector_size(32)));

struct Copy {
  uint8_t* to;
  const uint8_t* from;
  size_t left;

  bool aligned(size_t size) const { return (reinterpret_cast<uintptr_t>(to) & (size - 1)) == 0; }

  // Copies one word. Volatile keeps the compiler from merging, repeating or reordering the stores.
  // The fence keeps the final store last on processors that reorder stores, and is free on x86.
  template <typename Word>
  [[gnu::always_inline]] void step() {
    Word word;
    std::memcpy(&word, from, sizeof word);
    if (left == sizeof word) std::atomic_thread_fence(std::memory_order_release);
    *reinterpret_cast<volatile Word*>(to) = word;
    to += sizeof word;
    from += sizeof word;
    left -= sizeof word;
  }

  template <typename... Words>
  [[gnu::always_inline]] void copy_head() {
    ((!aligned(2 * sizeof(Words)) && left >= sizeof(Words) ? step<Words>() : void()), ...);
  }

  template <typename... Words>
  [[gnu::always_inline]] void copy_tail() {
    ((left >= sizeof(Words) ? step<Words>() : void()), ...);
  }
};

// After copy_head(), either the destination is aligned for vectors, or so few bytes are left that
// copy_tail() still stores only aligned words.
template <typename Vector>
[[gnu::always_inline]] inline void copy_ascending(Copy copy) {
  if (!copy.aligned(sizeof(Vector)))
    copy.copy_head<uint8_t, uint16_t, uint32_t, uint64_t, Vector16>();
  while (copy.left > 4 * sizeof(Vector)) {
    copy.step<Vector>();
    copy.step<Vector>();
    copy.step<Vector>();
    copy.step<Vector>();
  }
  while (copy.left >= sizeof(Vector)) copy.step<Vector>();
  copy.copy_tail<Vector16, uint64_t, uint32_t, uint16_t, uint8_t>();
}

void place_portably(uint8_t* to, const uint8_t* from, size_t size, void* /*argument*/) {
  std::atomic_thread_fence(std::memory_order_release);
  copy_ascending<Vector16>({to, from, size});
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) void place_with_avx2(uint8_t* to, const uint8_t* from, size_t size,
                                                     void* /*argument*/) {
  std::atomic_thread_fence(std::memory_order_release);
  copy_ascending<Vector32>({to, from, size});
}

// Only whole cache lines are streamed, because memory would have to merge a part of a line.
__attribute__((target("avx2"))) size_t stream_with_avx2(uint8_t* to, const uint8_t* from,
                                                        size_t size) {
  constexpr size_t kLine = 64;
  const size_t head = -reinterpret_cast<uintptr_t>(to) % kLine;
  if (size < head + 2 * kLine) return 0;
  if (head > 0) place_with_avx2(to, from, head, nullptr);
  size_t at = head;
  for (; at + 2 * kLine <= size; at += kLine) {
    const auto* source = reinterpret_cast<const __m256i*>(from + at);
    auto* destination = reinterpret_cast<__m256i*>(to + at);
    _mm256_stream_si256(destination, _mm256_loadu_si256(source));
    _mm256_stream_si256(destination + 1, _mm256_loadu_si256(source + 1));
  }
  return at;
}
#endif

}  // namespace

// A virtual machine may report no cache, or one that it shares with many other machines.
bool exceeds_caches(uint64_t region_size) {
  static const auto kCacheSize =
      std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 32 << 20, 128 << 20);
  return region_size > static_cast<uint64_t>(kCacheSize);
}

Placer Placer::into_memory() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return {place_with_avx2, nullptr, stream_with_avx2};
#endif
  return {place_portably};
}

[[gnu::noinline]] void StreamingPlacer::add(uint8_t* destination, const uint8_t* source,
                                            size_t size) {
  if (placer_.stream_start == nullptr) return placer_(destination, source, size);
  const size_t placed = placer_.stream_start(destination, source, size);
  __builtin_prefetch(destination + placed);
  ends_[count_++] = {destination + placed, source + placed, size - placed};
  if (count_ == ends_.size()) finish();
}

[[gnu::noinline]] void StreamingPlacer::finish() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
  for (const End& end : std::span(ends_).first(std::exchange(count_, 0)))
    placer_(end.destination, end.source, end.size);
}

void place(uint8_t* destination, const uint8_t* source, size_t size) {
  Placer::into_memory()(destination, source, size);
}

}  // namespace mrc::transport
