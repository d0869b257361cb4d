// The faults that a user can inject into the device's own ports for testing, such as loss, delay
// and outages, and the parser for their text form. Faults are set per plane, that is, per port.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace mrc::config {

// A span of time in which the port drops every frame, both ways. The times count from the device's
// first data packet.
struct Outage {
  Duration from;
  Duration until;  // Duration::max() means that the outage never ends.
  bool operator==(const Outage&) const = default;
};

// How one plane's port misbehaves.
struct Faults {
  double loss = 0;  // This field and the next three are probabilities per frame.
  double duplicate = 0;
  double corrupt = 0;
  double reorder = 0;
  Duration delay{};
  double rate_bps = 0;   // 0 means that the rate is unlimited.
  uint32_t queue = 512;  // This many frames may wait for the rate limit.
  std::vector<Outage> outages;

  bool operator==(const Faults&) const = default;
  bool any() const { return *this != Faults(); }
  // Returns the most frames that the port holds back before it behaves like a full transmit ring.
  // Beyond `queue`, the figure leaves room for frames that are delayed or reordered.
  size_t frames_held() const { return any() ? queue + 768 : 0; }
};

// Reads "SPEC;SPEC", where a SPEC is "key=value,key=value". An example is
// "loss=1%,plane=0;delay=100us". A SPEC without a plane applies to every plane. Returns one entry
// per plane, or throws an Error that quotes the invalid setting.
std::vector<Faults> parse_faults(std::string_view text, size_t planes);

}  // namespace mrc::config
