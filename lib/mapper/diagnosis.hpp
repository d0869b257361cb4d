// Works out which switches and links of a fabric are dead, flapping or lossy, for `mrc map`. The
// input is a survey: the results of loop probes, which hosts send into the fabric and back to
// themselves. Each plane (one of the fabric's independent networks) is diagnosed separately.
#pragma once

#include <vector>

#include "mapper/part.hpp"

namespace mrc::mapper {

// One fault in the fabric.
struct FabricFinding {
  // A dead part passes no probes, a flapping part has outages that end, and a lossy part drops
  // single frames at random.
  enum class Condition : uint8_t { kDead, kFlapping, kLossy };

  Condition condition;
  // One of these parts is at fault. There are several suspects if the probes cannot tell them
  // apart. Links come before switches.
  std::vector<Part> suspects;
  // If this list is not empty, the probes allow a second explanation: the first suspect, a switch,
  // is healthy, and every one of these links to it is at fault. The list is filled only if the
  // probes reached that switch through three links or fewer, because more links are unlikely to
  // fail together.
  std::vector<Part> or_all_of;
  // The fault loses this share, from 0 to 1, of the probes that are routed through it, counting the
  // way out and the way back together. A dead part has 1.
  double loss;
};

const char* to_string(FabricFinding::Condition condition);

// Returns the findings, sorted by condition and then by plane.
std::vector<FabricFinding> diagnose(const control::Survey& survey);

}  // namespace mrc::mapper
