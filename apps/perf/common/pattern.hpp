// The test data with which the perf tools fill and check a message. No two messages, and no two
// offsets in one message, hold the same 64-bit word, so stale or misplaced data is detected.
#pragma once

#include <cstdint>
#include <span>

namespace mrc::perf {

class Pattern {
 public:
  // The sender and the receiver get the same bytes from the same `stream` and `message` numbers.
  // `stream` is any number that tells one sequence of messages, such as a QP's, from the others.
  Pattern(uint64_t stream, uint64_t message);

  void fill(std::span<uint8_t> bytes) const;
  uint8_t at(size_t offset) const;
  // Throws an Error that names the first wrong byte.
  void verify(std::span<const uint8_t> bytes) const;

 private:
  uint64_t message_;
  uint64_t first_word_;
};

}  // namespace mrc::perf
