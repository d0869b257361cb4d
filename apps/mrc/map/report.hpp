// A survey and its findings for people to read.
#pragma once

#include <string>
#include <vector>

#include "mapper/diagnosis.hpp"

namespace mrc::cli {

struct Map {
  control::Survey survey;
  std::vector<mapper::FabricFinding> findings;
  bool is_simulated = false;

  // What was probed, and from where.
  std::string coverage() const;
  // Without its condition or its loss.
  std::string suspects_of(const mapper::FabricFinding& finding) const;
  std::string describe(const mapper::FabricFinding& finding) const;
  std::string page() const;
};

}  // namespace mrc::cli
