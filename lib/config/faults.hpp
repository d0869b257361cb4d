// The faults that a user can inject into the device's own ports for testing, such as loss, delay
// and outages, and the parser for their text form. Faults are set per plane, that is, per port.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace mrc::config {

// A span of time in which the port drops every frame, both ways. The times count from the first
// write packet that the device sends or receives.
struct Outage {
  Duration from;
  Duration until;  // Duration::max() means that the outage never ends.
  bool operator==(const Outage&) const = default;
};

// How one plane's port misbehaves. Outages affect both directions, and all the other faults affect
// only the frames that the port sends.
struct Faults {
  double loss = 0;  // This field and the next three are probabilities per frame.
  double duplicate = 0;
  double corrupt = 0;    // One bit of the frame is flipped.
  double reorder = 0;    // The frame is held back, so that later frames overtake it.
  Duration delay{};      // Every frame is delayed by this time.
  double rate_bps = 0;   // 0 means that the rate is unlimited.
  uint32_t queue = 512;  // This many frames may wait for the rate limit. More are dropped.
  std::vector<Outage> outages;

  bool operator==(const Faults&) const = default;
  bool any() const { return *this != Faults(); }
  // Returns the most frames that the port holds at once. This is a second limit beside `queue`, and
  // drops nothing: at that number the port refuses further frames, as a full transmit ring does.
  // Beyond `queue`, the figure leaves room for frames that are delayed or reordered.
  size_t frames_held() const { return any() ? queue + 768 : 0; }
};

// Reads "SPEC;SPEC", where a SPEC is "key=value,key=value". An example is
// "loss=1%,plane=0;delay=100us". The keys are loss, dup, corrupt, reorder, delay, rate, queue, down
// (an outage, as in "down=1s..2s") and plane. A SPEC without a plane applies to every plane, and
// SPECs add up: in the example, plane 0 has both faults. A repeated key overrides the earlier
// value, except that outages accumulate. Returns one entry per plane, or throws an Error that
// quotes the invalid setting.
std::vector<Faults> parse_faults(std::string_view text, size_t planes);

}  // namespace mrc::config
