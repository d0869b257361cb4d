#include "queues/placement.hpp"

#include <atomic>
#include <cstring>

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
#endif

}  // namespace

Placer Placer::into_memory() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return {place_with_avx2};
#endif
  return {place_portably};
}

void place(uint8_t* destination, const uint8_t* source, size_t size) {
  Placer::into_memory()(destination, source, size);
}

}  // namespace mrc::transport
