// The flow control of mrc_write_bw. Each end sends a count of messages in a write's 32-bit
// immediate. Only the low 31 bits of the count fit, so the other end must widen them again.
#pragma once

#include <cstdint>

namespace mrc::perf {

// This bit marks a credit, which is the receiver's count of the messages that it has consumed.
constexpr uint32_t kCredit = 1U << 31;

// Returns the full count from its low 31 bits, given that the count is at least `known`.
inline uint64_t widened(uint32_t low_bits, uint64_t known) {
  return known + ((low_bits - known) & (kCredit - 1));
}

}  // namespace mrc::perf
