// The CRC-32 on x86, by folding with carry-less multiplication. Only crc32.cpp includes this file.
//
// For this polynomial, the ISA-L library cannot copy, mask or prefetch while it computes, and has
// no vector width between 128 and 512 bits. A call into ISA-L also costs as much as the CRC of a
// small packet.
#pragma once

#include <immintrin.h>

#include <array>
#include <cstring>

#include "wire/crc/crc32.hpp"

#define MRC_CLMUL_128 __attribute__((target("avx,pclmul")))
#define MRC_CLMUL_256 __attribute__((target("avx2,pclmul,vpclmulqdq,prfchw")))
#define MRC_CLMUL_512 __attribute__((target("avx512bw,avx512vl,bmi2,pclmul,vpclmulqdq,prfchw")))

namespace mrc::wire::folding {

constexpr size_t kLane = 16;
constexpr size_t kLine = 64;

// Returns x^exponent modulo the polynomial, in the reflected form that carry-less multiplication
// needs.
constexpr int64_t power(int exponent) {
  constexpr uint32_t kPolynomial = 0xEDB88320;
  constexpr uint32_t kOne = 0x80000000;
  uint32_t rest = kOne;
  for (; exponent > 0; --exponent) rest = (rest >> 1) ^ ((rest & 1) != 0 ? kPolynomial : 0);
  for (; exponent < 0; ++exponent) rest = rest >= kOne ? (rest ^ kPolynomial) << 1 | 1 : rest << 1;
  return int64_t{rest} << 1;
}
template <int Exponent>
constexpr int64_t kPower = power(Exponent);

// These factors move a lane `bytes` further along the message.
using Factors = std::array<int64_t, 2>;
constexpr Factors factors_for(int bytes) { return {power(bytes * 8 + 32), power(bytes * 8 - 32)}; }

// Moves each 128-bit lane `Bytes` further along the message and adds it to what lies there.
template <int Bytes>
[[gnu::always_inline]] MRC_CLMUL_128 inline __m128i fold(__m128i lane, __m128i onto) {
  const __m128i factors = _mm_set_epi64x(kPower<Bytes * 8 - 32>, kPower<Bytes * 8 + 32>);
  return _mm_clmulepi64_si128(lane, factors, 0x00) ^ _mm_clmulepi64_si128(lane, factors, 0x11) ^
         onto;
}

template <int Bytes>
MRC_CLMUL_256 inline __m256i fold(__m256i lanes, __m256i onto) {
  constexpr int64_t kLow = kPower<Bytes * 8 + 32>;
  constexpr int64_t kHigh = kPower<Bytes * 8 - 32>;
  const __m256i factors = _mm256_set_epi64x(kHigh, kLow, kHigh, kLow);
  return _mm256_clmulepi64_epi128(lanes, factors, 0x00) ^
         _mm256_clmulepi64_epi128(lanes, factors, 0x11) ^ onto;
}

[[gnu::always_inline]] inline __m128i lane_at(const uint8_t* bytes) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
}

// `factors` holds the two powers for each lane.
MRC_CLMUL_512 inline __m512i fold(__m512i lanes, __m512i factors, __m512i onto) {
  return _mm512_clmulepi64_epi128(lanes, factors, 0x00) ^
         _mm512_clmulepi64_epi128(lanes, factors, 0x11) ^ onto;
}

// Reduces a lane to the final CRC: from 128 bits to 96 and to 64 by folding, and then to 32 by
// Barrett's method.
[[gnu::always_inline]] MRC_CLMUL_128 inline uint32_t reduce(__m128i lane) {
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
[[gnu::always_inline]] MRC_CLMUL_128 inline uint32_t finish(__m128i lane, const uint8_t* rest,
                                                            size_t size) {
  const uint8_t* const end = rest + size;
  for (; end - rest >= static_cast<ptrdiff_t>(kLane); rest += kLane)
    lane = fold<kLane>(lane, lane_at(rest));
  size %= kLane;
  if (size == 0) return reduce(lane);
  const __m128i down = lane_at(&kShifts[kLane + size]);
  return reduce(
      fold<kLane>(_mm_shuffle_epi8(lane, lane_at(&kShifts[size])),
                  _mm_blendv_epi8(_mm_shuffle_epi8(lane, down), lane_at(end - kLane), down)));
}

// `size` must be at least kLine, here and in the next two functions.
MRC_CLMUL_128 inline uint32_t by_128_bits(uint32_t sum, const uint8_t* data, size_t size,
                                          const CrcMask& ones) {
  const auto masked = [&](size_t at) { return lane_at(data + at) | lane_at(&ones[at]); };
  const __m128i first = masked(0) ^ _mm_set_epi64x(0, ~sum);
  return finish(fold<48>(first, fold<32>(masked(16), fold<16>(masked(32), masked(48)))),
                data + ones.size(), size - ones.size());
}

// The data of a long CRC. With `Copy` each byte is stored at `to` as it is read.
template <bool Copy>
struct Stream {
  uint8_t* to;
  const uint8_t* from;
  const uint8_t* next_source;
  const uint8_t* next_destination;

  MRC_CLMUL_256 __m256i take_256(size_t offset) const {
    __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + offset));
    if (offset % kLine == 0) fetch(offset);
    if constexpr (Copy) {
      asm("" : "+x"(bytes));  // This makes a single load feed both the store and the CRC.
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + offset), bytes);
    }
    return bytes;
  }
  MRC_CLMUL_512 __m512i take_512(size_t offset, __mmask64 wanted = UINT64_MAX) const {
    __m512i bytes = _mm512_maskz_loadu_epi8(wanted, from + offset);
    if constexpr (Copy) {
      asm("" : "+v"(bytes));
      _mm512_mask_storeu_epi8(to + offset, wanted, bytes);
    }
    return bytes;
  }
  // A frame's buffer was last read by another core or by the NIC, so it is fetched for writing.
  MRC_CLMUL_256 void fetch(size_t offset) const {
    const auto at = [offset](const uint8_t* start) {
      return reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + offset);
    };
    __builtin_prefetch(at(next_source));
    __builtin_prefetch(at(next_destination), Copy ? 1 : 0);
  }
};

// The mask `ones` applies only without `Copy`. This function needs at least 128 bytes.
template <bool Copy>
[[gnu::always_inline]] MRC_CLMUL_256 inline uint32_t by_256_bits(uint32_t sum,
                                                                 const Stream<Copy>& data,
                                                                 size_t size, const uint8_t* ones) {
  constexpr size_t kBlock = 128;
  __m256i a = data.take_256(0);
  __m256i b = data.take_256(32);
  __m256i c = data.take_256(64);
  __m256i d = data.take_256(96);
  if constexpr (!Copy) {
    a |= _mm256_loadu_si256(reinterpret_cast<const __m256i*>(ones));
    b |= _mm256_loadu_si256(reinterpret_cast<const __m256i*>(ones + 32));
  }
  a ^= _mm256_set_epi64x(0, 0, 0, ~sum);
  const size_t whole = size - size % kBlock;
  for (size_t offset = kBlock; offset < whole; offset += kBlock) {
    a = fold<kBlock>(a, data.take_256(offset));
    b = fold<kBlock>(b, data.take_256(offset + 32));
    c = fold<kBlock>(c, data.take_256(offset + 64));
    d = fold<kBlock>(d, data.take_256(offset + 96));
  }
  if (Copy && whole != size) std::memcpy(data.to + whole, data.from + whole, size - whole);
  const __m256i lanes = fold<32>(fold<64>(a, c), fold<64>(b, d));
  return finish(fold<kLane>(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1)),
                (Copy ? data.to : data.from) + whole, size - whole);
}

[[gnu::always_inline]] MRC_CLMUL_512 inline __m512i in_each_lane(const Factors& factors) {
  return _mm512_maskz_broadcast_i32x4(0xFFFF, lane_at(reinterpret_cast<const uint8_t*>(&factors)));
}

// Folds the `count` bytes before `end`, which are fewer than a line, into `line`.
template <bool Copy>
[[gnu::always_inline]] MRC_CLMUL_512 inline __m512i fold_part(__m512i line,
                                                              const Stream<Copy>& data, size_t end,
                                                              size_t count) {
  static constexpr auto kByBytes = [] {
    std::array<Factors, kLine> table{};
    for (int bytes = 0; bytes < int{kLine}; ++bytes) table[bytes] = factors_for(bytes);
    return table;
  }();
  return fold(line, in_each_lane(kByBytes[count]),
              data.take_512(end - kLine, ~(UINT64_MAX >> count)));
}

[[gnu::always_inline]] MRC_CLMUL_512 inline uint32_t reduce(__m512i line) {
  static constexpr std::array kToLastLane{factors_for(48), factors_for(32), factors_for(16),
                                          factors_for(0)};
  line = fold(line, _mm512_loadu_si512(&kToLastLane), _mm512_setzero_si512());
  const __m256i half =
      _mm512_maskz_extracti64x4_epi64(0xF, line, 0) ^ _mm512_maskz_extracti64x4_epi64(0xF, line, 1);
  return reduce(_mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1));
}

template <bool Copy>
[[gnu::always_inline]] MRC_CLMUL_512 inline __m512i first_line(uint32_t sum,
                                                               const Stream<Copy>& data,
                                                               const uint8_t* ones) {
  __m512i line = data.take_512(0);
  if constexpr (!Copy) line |= _mm512_loadu_si512(ones);
  return line ^ _mm512_zextsi128_si512(_mm_cvtsi32_si128(static_cast<int>(~sum)));
}

// `size` must be from one line up to, but not including, two.
MRC_CLMUL_512 inline uint32_t short_by_512_bits(uint32_t sum, const uint8_t* data, size_t size,
                                                const CrcMask& ones) {
  const Stream<false> stream{nullptr, data};
  return reduce(fold_part(first_line(sum, stream, ones.data()), stream, size, size - kLine));
}

[[gnu::flatten]] MRC_CLMUL_512 inline void end_with_short_by_512_bits(
    uint32_t sum, std::span<uint8_t* const> ends, size_t size, CrcMask ones) {
  for (uint8_t* const end : ends) {
    const uint32_t crc = short_by_512_bits(sum, end - size, size, ones);
    std::memcpy(end, &crc, sizeof crc);
  }
}

template <bool Copy>
[[gnu::always_inline]] MRC_CLMUL_512 inline uint32_t by_512_bits(uint32_t sum,
                                                                 const Stream<Copy>& data,
                                                                 size_t size, const uint8_t* ones) {
  constexpr size_t kBlock = 4 * kLine;
  static constexpr Factors kByLine = factors_for(kLine);
  static constexpr Factors kByBlock = factors_for(kBlock);
  const __m512i by_line = in_each_lane(kByLine);
  __m512i a = first_line(sum, data, ones);
  size_t offset = kLine;
  data.fetch(0);
  const auto take = [&](size_t line) MRC_CLMUL_512 {
    data.fetch(offset + line * kLine);
    return data.take_512(offset + line * kLine);
  };
  if (size >= kBlock) {
    const __m512i by_block = in_each_lane(kByBlock);
    __m512i b = take(0);
    __m512i c = take(1);
    __m512i d = take(2);
    for (offset = kBlock; offset + kBlock <= size; offset += kBlock) {
      a = fold(a, by_block, take(0));
      b = fold(b, by_block, take(1));
      c = fold(c, by_block, take(2));
      d = fold(d, by_block, take(3));
    }
    a = fold(fold(fold(a, by_line, b), by_line, c), by_line, d);
  }
  for (; offset + kLine <= size; offset += kLine) a = fold(a, by_line, take(0));
  data.fetch(size - 1);
  return reduce(fold_part(a, data, size, size - offset));
}

// These functions take all their arguments in registers. A structure would be copied through the
// stack, where a wide load of narrow stores waits until the previous frame's stores have all left.
MRC_CLMUL_256 inline uint32_t copy_by_256_bits(uint32_t sum, uint8_t* to, const uint8_t* from,
                                               size_t size, const uint8_t* next_source,
                                               const uint8_t* next_destination) {
  return by_256_bits(sum, Stream<true>{to, from, next_source, next_destination}, size, nullptr);
}
MRC_CLMUL_256 inline uint32_t masked_by_256_bits(uint32_t sum, const uint8_t* data, size_t size,
                                                 const CrcMask& ones, const uint8_t* next_source,
                                                 const uint8_t* next_destination) {
  return by_256_bits(sum, Stream<false>{nullptr, data, next_source, next_destination}, size,
                     ones.data());
}
MRC_CLMUL_512 inline uint32_t copy_by_512_bits(uint32_t sum, uint8_t* to, const uint8_t* from,
                                               size_t size, const uint8_t* next_source,
                                               const uint8_t* next_destination) {
  return by_512_bits(sum, Stream<true>{to, from, next_source, next_destination}, size, nullptr);
}
MRC_CLMUL_512 inline uint32_t masked_by_512_bits(uint32_t sum, const uint8_t* data, size_t size,
                                                 const CrcMask& ones, const uint8_t* next_source,
                                                 const uint8_t* next_destination) {
  return by_512_bits(sum, Stream<false>{nullptr, data, next_source, next_destination}, size,
                     ones.data());
}

}  // namespace mrc::wire::folding
