// The flow control of mrc_write_bw. With --write_with_imm or --data_validation, the sender must not
// outrun the receiver. The sender therefore reports how many messages it has written, and the
// receiver reports how many it has consumed. Each count travels in a write's 32-bit immediate. The
// top bit tells the two counts apart, so only a count's low 31 bits are sent.
#pragma once

#include <cstdint>

namespace mrc::perf {

// This bit marks a credit, which is the receiver's count of the messages that it has consumed.
constexpr uint32_t kCredit = 1U << 31;

// Returns the full count from its low 31 bits, given that the count is at least `known`, its
// previous value, and has grown by less than 2^31.
inline uint64_t widened(uint32_t low_bits, uint64_t known) {
  return known + ((low_bits - known) & (kCredit - 1));
}

}  // namespace mrc::perf
