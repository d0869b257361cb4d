#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace mrc::config {

struct Outage {
  Duration from;
  Duration until;  // max: it never ends
  bool operator==(const Outage&) const = default;
};

// How one plane's port misbehaves.
struct Faults {
  double loss = 0;  // these four are probabilities per frame
  double duplicate = 0;
  double corrupt = 0;
  double reorder = 0;
  Duration delay{};
  double rate_bps = 0;   // 0: unlimited
  uint32_t queue = 512;  // frames that may wait for the rate
  std::vector<Outage> outages;

  bool operator==(const Faults&) const = default;
  bool any() const { return *this != Faults(); }
  // The most frames that the port keeps before it acts as a full ring.
  size_t frames_held() const { return any() ? queue + 768 : 0; }
};

// Reads "SPEC;SPEC", where a SPEC is "key=value,key=value". Returns one entry per plane, or throws
// an Error that names the part at fault.
std::vector<Faults> parse_faults(std::string_view text, size_t planes);

}  // namespace mrc::config
