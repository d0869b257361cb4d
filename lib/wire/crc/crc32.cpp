#include "wire/crc/crc32.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <cstring>

#if defined(__x86_64__)
#include "wire/crc/folding.hpp"
#endif

namespace mrc::wire {
namespace {

constexpr size_t kWorthFolding = 256;

ClmulWidth widest_clmul() noexcept {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx") || !__builtin_cpu_supports("pclmul")) return ClmulWidth::kNone;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("vpclmulqdq"))
    return ClmulWidth::k128;
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                 __builtin_cpu_supports("bmi2")
             ? ClmulWidth::k512
             : ClmulWidth::k256;
#else
  return ClmulWidth::kNone;
#endif
}

// To prefetch an unmapped page costs a walk of the page tables, so `otherwise` replaces a null.
[[maybe_unused]] const uint8_t* hint_or(const uint8_t* hint, const uint8_t* otherwise) {
  return hint != nullptr ? hint : otherwise;
}

[[maybe_unused]] bool is_short_for_512_bits(size_t size, ClmulWidth width) {
  return size / sizeof(CrcMask) == 1 && width == ClmulWidth::k512;
}

[[gnu::noinline]] uint32_t masked_in_a_copy(uint32_t sum, const uint8_t* data, size_t size,
                                            const CrcMask& ones) {
  CrcMask head{};
  const size_t head_size = std::min(size, head.size());
  std::memcpy(head.data(), data, head_size);
  for (size_t i = 0; i < head.size(); ++i) head[i] |= ones[i];
  return crc32(crc32(sum, head.data(), head_size), data + head_size, size - head_size);
}

}  // namespace

const ClmulWidth kWidestClmul = widest_clmul();

uint32_t crc32(uint32_t sum, const uint8_t* data, size_t size) {
  return size == 0 ? sum : crc32_gzip_refl(sum, data, size);
}

uint32_t copy_with_crc32(uint32_t sum, uint8_t* destination, const uint8_t* source, size_t size,
                         [[maybe_unused]] Prefetch next, [[maybe_unused]] ClmulWidth width) {
#if defined(__x86_64__)
  if (size >= kWorthFolding && width >= ClmulWidth::k256) {
    // The processor's own prefetcher stops at the end of each page.
    constexpr uintptr_t kReadAhead = 2048;
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(source) + kReadAhead;
    const auto fold =
        width == ClmulWidth::k512 ? folding::copy_by_512_bits : folding::copy_by_256_bits;
    return fold(sum, destination, source, size,
                hint_or(next.source, reinterpret_cast<const uint8_t*>(ahead)),
                hint_or(next.destination, destination));
  }
#endif
  if (size == 0) return sum;
  std::memcpy(destination, source, size);
  return crc32(sum, destination, size);
}

uint32_t masked_crc32(uint32_t sum, const uint8_t* data, size_t size, const CrcMask& ones,
                      [[maybe_unused]] Prefetch next, [[maybe_unused]] ClmulWidth width) {
#if defined(__x86_64__)
  if (is_short_for_512_bits(size, width)) return folding::short_by_512_bits(sum, data, size, ones);
  if (size >= ones.size() && width != ClmulWidth::kNone) {
    if (size < kWorthFolding && width != ClmulWidth::k512)
      return folding::by_128_bits(sum, data, size, ones);
    if (width != ClmulWidth::k128) {
      const auto fold =
          width == ClmulWidth::k512 ? folding::masked_by_512_bits : folding::masked_by_256_bits;
      return fold(sum, data, size, ones, hint_or(next.source, data),
                  hint_or(next.destination, data));
    }
    return crc32(folding::by_128_bits(sum, data, ones.size(), ones), data + ones.size(),
                 size - ones.size());
  }
#endif
  return masked_in_a_copy(sum, data, size, ones);
}

void end_with_masked_crc32(uint32_t sum, std::span<uint8_t* const> ends, size_t size,
                           const CrcMask& ones) {
#if defined(__x86_64__)
  if (is_short_for_512_bits(size, kWidestClmul))
    return folding::end_with_short_by_512_bits(sum, ends, size, ones);
#endif
  for (uint8_t* const end : ends) {
    const uint32_t crc = masked_crc32(sum, end - size, size, ones);
    std::memcpy(end, &crc, sizeof crc);
  }
}

}  // namespace mrc::wire
