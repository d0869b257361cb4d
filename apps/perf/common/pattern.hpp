#pragma once

#include <cstdint>
#include <span>

namespace mrc::perf {

// The content of one message under --data_validation. No two messages, and no two places in one,
// hold the same word, so a stale or misplaced byte shows.
class Pattern {
 public:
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
