// How the two ends of a bandwidth run count messages in an immediate.
#pragma once

#include <cstdint>

namespace mrc::perf {

// Marks the receiver's count.
constexpr uint32_t kCredit = 1U << 31;

// An immediate holds the low 31 bits of a count that is at least `known`.
inline uint64_t widened(uint32_t low_bits, uint64_t known) {
  return known + ((low_bits - known) & (kCredit - 1));
}

}  // namespace mrc::perf
