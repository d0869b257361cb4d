// From what loop probes have shown to the parts of the fabric that are at fault.
#pragma once

#include <vector>

#include "mapper/part.hpp"

namespace mrc::mapper {

struct FabricFinding {
  enum class Condition : uint8_t { kDead, kFlapping, kLossy };

  Condition condition;
  // Several if the probes cannot tell them apart; links come first.
  std::vector<Part> suspects;
  // A switch that was seen through only a few links may be sound, and all of these at fault.
  std::vector<Part> or_all_of;
  double loss;  // the share that it takes of the probes that go there and back
};

const char* to_string(FabricFinding::Condition condition);

// By condition, and then by plane.
std::vector<FabricFinding> diagnose(const control::Survey& survey);

}  // namespace mrc::mapper
