// A packet sequence number (PSN). A PSN has 24 bits and wraps around, so the type has no operator<.
// Compare two PSNs by their difference, which is right while they are less than 2^23 apart.
#pragma once

#include <cstdint>

namespace mrc::wire {

class Psn {
 public:
  constexpr Psn() = default;
  constexpr explicit Psn(uint32_t value) : value_(value & 0xFFFFFF) {}

  constexpr uint32_t value() const { return value_; }

  constexpr Psn operator+(int64_t count) const {
    return Psn(value_ + static_cast<uint32_t>(count));
  }
  constexpr Psn operator-(int64_t count) const { return *this + -count; }
  // Returns the signed distance by the shorter way round, in [-2^23, 2^23).
  constexpr int32_t operator-(Psn other) const {
    return static_cast<int32_t>((value_ - other.value_) << 8) >> 8;
  }
  constexpr bool is_after(Psn other) const { return *this - other > 0; }
  constexpr bool operator==(const Psn&) const = default;

 private:
  uint32_t value_ = 0;
};

}  // namespace mrc::wire
