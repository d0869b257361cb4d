#include "wire/crc32.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace mrc::wire {
namespace {

#if defined(__x86_64__)

// For this polynomial, the ISA-L library cannot copy or mask while it computes, and has no vector
// width between 128 and 512 bits. A call into ISA-L also costs as much as the CRC of a small
// packet. The common cases are therefore computed here, by folding with carry-less multiplication.
constexpr size_t kLane = 16;
constexpr size_t kBlock = 128;
constexpr size_t kWorthFolding = 2 * kBlock;

// kPower is x^Exponent modulo the polynomial, in the reflected form that carry-less multiplication
// needs.
template <unsigned Exponent>
constexpr int64_t kPower = [] {
  uint32_t remainder = 0x80000000;
  for (unsigned i = 0; i < Exponent; ++i) {
    remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0xEDB88320 : 0);
  }
  return int64_t{remainder} << 1;
}();

#define MRC_CLMUL __attribute__((target("sse4.1,pclmul")))
#define MRC_WIDE_CLMUL __attribute__((target("avx2,pclmul,vpclmulqdq")))

// Moves each 128-bit lane `Bytes` further along the message and adds it to what lies there.
template <unsigned Bytes>
[[gnu::always_inline]] MRC_CLMUL inline __m128i fold(__m128i lane, __m128i onto) {
  const __m128i factors = _mm_set_epi64x(kPower<Bytes * 8 - 32>, kPower<Bytes * 8 + 32>);
  return _mm_clmulepi64_si128(lane, factors, 0x00) ^ _mm_clmulepi64_si128(lane, factors, 0x11) ^
         onto;
}

template <unsigned Bytes>
MRC_WIDE_CLMUL __m256i fold(__m256i lanes, __m256i onto) {
  constexpr int64_t kLow = kPower<Bytes * 8 + 32>;
  constexpr int64_t kHigh = kPower<Bytes * 8 - 32>;
  const __m256i factors = _mm256_set_epi64x(kHigh, kLow, kHigh, kLow);
  return _mm256_clmulepi64_epi128(lanes, factors, 0x00) ^
         _mm256_clmulepi64_epi128(lanes, factors, 0x11) ^ onto;
}

[[gnu::always_inline]] inline __m128i lane_at(const uint8_t* bytes) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
}

// Reduces a lane to the final CRC: from 128 bits to 96 and to 64 by folding, and then to 32 by
// Barrett's method.
[[gnu::always_inline]] MRC_CLMUL inline uint32_t reduce(__m128i lane) {
  const __m128i powers = _mm_set_epi64x(kPower<64>, kPower<96>);
  const __m128i polynomial_and_inverse = _mm_set_epi64x(0x1F7011641, 0x1DB710641);
  const __m128i low_word = _mm_set_epi64x(0, 0xFFFFFFFF);
  lane = _mm_clmulepi64_si128(lane, powers, 0x00) ^ _mm_srli_si128(lane, 8);
  lane = _mm_clmulepi64_si128(lane & low_word, powers, 0x10) ^ _mm_srli_si128(lane, 4);
  const __m128i quotient = _mm_clmulepi64_si128(lane & low_word, polynomial_and_inverse, 0x10);
  lane ^= _mm_clmulepi64_si128(quotient & low_word, polynomial_and_inverse, 0x00);
  return ~static_cast<uint32_t>(_mm_extract_epi32(lane, 1));
}

// Any 16 consecutive bytes of this table are a shuffle mask that shifts a lane by whole bytes.
constexpr auto kShifts = [] {
  std::array<uint8_t, 3 * kLane> shifts{};
  shifts.fill(0x80);
  for (uint8_t i = 0; i < kLane; ++i) shifts[kLane + i] = i;
  return shifts;
}();

// Folds in the last `size` bytes, at `rest`, and returns the CRC. `lane` holds the folded message
// before `rest`, which must be at least 16 bytes long.
[[gnu::always_inline]] MRC_CLMUL inline uint32_t finish(__m128i lane, const uint8_t* rest,
                                                        size_t size) {
  for (; size >= kLane; rest += kLane, size -= kLane) lane = fold<kLane>(lane, lane_at(rest));
  if (size == 0) return reduce(lane);
  const __m128i down = lane_at(&kShifts[kLane + size]);
  return reduce(fold<kLane>(
      _mm_shuffle_epi8(lane, lane_at(&kShifts[size])),
      _mm_blendv_epi8(_mm_shuffle_epi8(lane, down), lane_at(rest + size - kLane), down)));
}

MRC_CLMUL uint32_t masked_by_lanes(uint32_t sum, const uint8_t* data, size_t size,
                                   const CrcMask& ones) {
  const auto masked = [&](size_t at) { return lane_at(data + at) | lane_at(&ones[at]); };
  const __m128i first = masked(0) ^ _mm_set_epi64x(0, ~sum);
  return finish(fold<48>(first, fold<32>(masked(16), fold<16>(masked(32), masked(48)))),
                data + ones.size(), size - ones.size());
}

template <bool Copy>
MRC_WIDE_CLMUL __m256i take(uint8_t* destination, const uint8_t* source, size_t offset) {
  __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source + offset));
  if constexpr (Copy) {
    asm("" : "+x"(bytes));  // This makes a single load feed both the store and the CRC.
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(destination + offset), bytes);
  }
  return bytes;
}

void fetch_block(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));
  __builtin_prefetch(reinterpret_cast<const void*>(address + kBlock / 2));
}

// Computes the CRC 128 bytes at a time. With `Copy` the data is also copied to `to`; without `Copy`
// the mask `ones` is applied.
template <bool Copy>
MRC_WIDE_CLMUL uint32_t by_blocks(uint32_t sum, uint8_t* to, const uint8_t* from, size_t size,
                                  const uint8_t* ones, uintptr_t prefetch) {
  fetch_block(prefetch);
  __m256i a = take<Copy>(to, from, 0);
  __m256i b = take<Copy>(to, from, 32);
  __m256i c = take<Copy>(to, from, 64);
  __m256i d = take<Copy>(to, from, 96);
  if constexpr (!Copy) {
    a |= take<false>(nullptr, ones, 0);
    b |= take<false>(nullptr, ones, 32);
  }
  a ^= _mm256_set_epi64x(0, 0, 0, ~sum);
  const size_t whole = size - size % kBlock;
  for (size_t offset = kBlock; offset < whole; offset += kBlock) {
    fetch_block(prefetch + offset);
    a = fold<kBlock>(a, take<Copy>(to, from, offset));
    b = fold<kBlock>(b, take<Copy>(to, from, offset + 32));
    c = fold<kBlock>(c, take<Copy>(to, from, offset + 64));
    d = fold<kBlock>(d, take<Copy>(to, from, offset + 96));
  }
  if (Copy && whole != size) std::memcpy(to + whole, from + whole, size - whole);
  const __m256i lanes = fold<32>(fold<64>(a, c), fold<64>(b, d));
  return finish(fold<kLane>(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1)),
                (Copy ? to : from) + whole, size - whole);
}

struct Processor {
  bool clmul;
  bool wide_clmul;
  bool isal_is_wider;

  Processor() noexcept {
    __builtin_cpu_init();
    clmul = __builtin_cpu_supports("sse4.1") && __builtin_cpu_supports("pclmul");
    wide_clmul = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
    isal_is_wider = __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("gfni");
  }
};
const Processor kProcessor;

#endif

[[gnu::noinline]] uint32_t masked_in_a_copy(uint32_t sum, const uint8_t* data, size_t size,
                                            const CrcMask& ones) {
  CrcMask head{};
  const size_t head_size = std::min(size, head.size());
  std::memcpy(head.data(), data, head_size);
  for (size_t i = 0; i < head.size(); ++i) head[i] |= ones[i];
  return crc32(crc32(sum, head.data(), head_size), data + head_size, size - head_size);
}

}  // namespace

uint32_t crc32(uint32_t sum, const uint8_t* data, size_t size) {
  return size == 0 ? sum : crc32_gzip_refl(sum, data, size);
}

uint32_t copy_with_crc32(uint32_t sum, uint8_t* destination, const uint8_t* source, size_t size) {
#if defined(__x86_64__)
  if (size >= kWorthFolding && kProcessor.wide_clmul) {
    // The processor's own prefetcher stops at the end of each page.
    constexpr uintptr_t kReadAhead = 2048;
    return by_blocks<true>(sum, destination, source, size, nullptr,
                           reinterpret_cast<uintptr_t>(source) + kReadAhead);
  }
#endif
  if (size == 0) return sum;
  std::memcpy(destination, source, size);
  return crc32(sum, destination, size);
}

uint32_t masked_crc32(uint32_t sum, const uint8_t* data, size_t size, const CrcMask& ones,
                      [[maybe_unused]] const uint8_t* prefetch) {
#if defined(__x86_64__)
  if (size >= ones.size() && kProcessor.clmul) {
    if (size < kWorthFolding) return masked_by_lanes(sum, data, size, ones);
    if (kProcessor.wide_clmul && !kProcessor.isal_is_wider) {
      return by_blocks<false>(sum, nullptr, data, size, ones.data(),
                              reinterpret_cast<uintptr_t>(prefetch != nullptr ? prefetch : data));
    }
    return crc32(masked_by_lanes(sum, data, ones.size(), ones), data + ones.size(),
                 size - ones.size());
  }
#endif
  return masked_in_a_copy(sum, data, size, ones);
}

}  // namespace mrc::wire
