// A small pseudo-random generator (SplitMix64). A seed gives the same numbers with any standard
// library, so tests and simulations can be replayed. The generator is not cryptographic.
#pragma once

#include <cstdint>

namespace mrc {

// Hashes 64 bits with the SplitMix64 finalizer, a bijection in which every input bit affects every
// output bit.
constexpr uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

class Random {
 public:
  explicit Random(uint64_t seed) : state_(mix(seed)) {}

  uint64_t next() { return mix(state_ += 0x9E3779B97F4A7C15); }
  // Returns a number from 0 to `bound` - 1. `bound` must be from 1 to 2^32.
  uint32_t below(uint64_t bound) { return static_cast<uint32_t>(next() % bound); }
  // Returns true with the given probability.
  bool chance(double probability) {
    return probability > 0 && static_cast<double>(next() >> 11) * 0x1p-53 < probability;
  }

 private:
  uint64_t state_;
};

}  // namespace mrc
