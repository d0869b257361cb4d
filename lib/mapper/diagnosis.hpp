// Works out which switches and links of a fabric are dead, flapping or lossy, for `mrc map`. The
// input is a survey: the results of loop probes, which hosts send into the fabric and back to
// themselves. Each plane (one of the fabric's independent networks) is diagnosed separately.
#pragma once

#include <vector>

#include "mapper/part.hpp"

namespace mrc::mapper {

struct FabricFinding {
  enum class Condition : uint8_t { kDead, kFlapping, kLossy };

  Condition condition;
  // There are several suspects if the probes cannot tell them apart. Links come before switches.
  std::vector<Part> suspects;
  // If the suspect is a switch that the probes reached through only a few links, these are those
  // links. The switch may be healthy, and all of the links at fault instead.
  std::vector<Part> or_all_of;
  double loss;  // The fault loses this share of the probes that cross it there and back.
};

const char* to_string(FabricFinding::Condition condition);

// Returns the findings, sorted by condition and then by plane.
std::vector<FabricFinding> diagnose(const control::Survey& survey);

}  // namespace mrc::mapper
