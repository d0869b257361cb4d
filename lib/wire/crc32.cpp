#include "wire/crc32.hpp"

#include <isa-l/crc.h>

#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace mrc::wire {
namespace {

#if defined(__x86_64__)

// ISA-L has no fused copy for this polynomial and nothing between 128 and 512 bits, so whole
// blocks are folded here and ISA-L finishes.
constexpr size_t kBlock = 128;
constexpr size_t kWorthFolding = 2 * kBlock;

// x^exponent modulo the polynomial, in the reflected form that carry-less multiplication needs.
constexpr int64_t reflected_power(unsigned exponent) {
  uint32_t remainder = 0x80000000;
  for (unsigned i = 0; i < exponent; ++i) {
    remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0xEDB88320 : 0);
  }
  return int64_t{remainder} << 1;
}

#define MRC_WIDE_CLMUL __attribute__((target("avx2,pclmul,vpclmulqdq")))

// Moves each 128-bit lane `Bytes` further along the message and adds it to what lies there.
template <unsigned Bytes>
MRC_WIDE_CLMUL __m256i fold(__m256i lanes, __m256i onto) {
  constexpr int64_t kLow = reflected_power(Bytes * 8 + 32);
  constexpr int64_t kHigh = reflected_power(Bytes * 8 - 32);
  const __m256i factors = _mm256_set_epi64x(kHigh, kLow, kHigh, kLow);
  return _mm256_clmulepi64_epi128(lanes, factors, 0x00) ^
         _mm256_clmulepi64_epi128(lanes, factors, 0x11) ^ onto;
}

template <bool Copy>
MRC_WIDE_CLMUL __m256i take(uint8_t* destination, const uint8_t* source, size_t offset) {
  __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source + offset));
  if constexpr (Copy) {
    asm("" : "+x"(bytes));  // one load must feed both the store and the sum
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(destination + offset), bytes);
  }
  return bytes;
}

template <bool Copy>
MRC_WIDE_CLMUL uint32_t fold_blocks(uint32_t sum, uint8_t* to, const uint8_t* from, size_t size) {
  __m256i a = take<Copy>(to, from, 0) ^ _mm256_set_epi64x(0, 0, 0, ~sum);
  __m256i b = take<Copy>(to, from, 32);
  __m256i c = take<Copy>(to, from, 64);
  __m256i d = take<Copy>(to, from, 96);
  for (size_t offset = kBlock; offset < size; offset += kBlock) {
    a = fold<kBlock>(a, take<Copy>(to, from, offset));
    b = fold<kBlock>(b, take<Copy>(to, from, offset + 32));
    c = fold<kBlock>(c, take<Copy>(to, from, offset + 64));
    d = fold<kBlock>(d, take<Copy>(to, from, offset + 96));
  }
  alignas(32) std::array<uint8_t, 32> residue;
  _mm256_store_si256(reinterpret_cast<__m256i*>(residue.data()),
                     fold<32>(fold<64>(a, c), fold<64>(b, d)));
  _mm256_zeroupper();
  return crc32_gzip_refl(~0U, residue.data(), residue.size());
}

struct Processor {
  bool wide_clmul;
  bool isal_is_wider;

  Processor() noexcept {
    __builtin_cpu_init();
    wide_clmul = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
    isal_is_wider = __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("gfni");
  }
};
const Processor kProcessor;

#endif

}  // namespace

uint32_t crc32(uint32_t sum, const uint8_t* data, size_t size) {
#if defined(__x86_64__)
  if (size >= kWorthFolding && kProcessor.wide_clmul && !kProcessor.isal_is_wider) {
    const size_t whole = size - size % kBlock;
    sum = fold_blocks<false>(sum, nullptr, data, whole);
    data += whole;
    size -= whole;
  }
#endif
  return size == 0 ? sum : crc32_gzip_refl(sum, data, size);
}

uint32_t copy_with_crc32(uint32_t sum, uint8_t* destination, const uint8_t* source, size_t size) {
#if defined(__x86_64__)
  if (size >= kWorthFolding && kProcessor.wide_clmul) {
    const size_t whole = size - size % kBlock;
    sum = fold_blocks<true>(sum, destination, source, whole);
    destination += whole;
    source += whole;
    size -= whole;
  }
#endif
  if (size == 0) return sum;
  std::memcpy(destination, source, size);
  return crc32_gzip_refl(sum, destination, size);
}

}  // namespace mrc::wire
