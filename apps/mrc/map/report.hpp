// The result of `mrc map`, as text and as an HTML page. The survey holds the counts of the probes,
// and the findings name the links and switches that explain the losses.
#pragma once

#include <string>
#include <vector>

#include "mapper/diagnosis.hpp"

namespace mrc::cli {

struct Map {
  control::Survey survey;
  std::vector<mapper::FabricFinding> findings;
  bool is_simulated = false;

  // Says how many probes were sent, from how many hosts, and over how many links.
  std::string coverage() const;
  // Names the parts that may be at fault. describe() adds the loss rate, unless the part is dead.
  std::string suspects_of(const mapper::FabricFinding& finding) const;
  std::string describe(const mapper::FabricFinding& finding) const;
  std::string page() const;
};

}  // namespace mrc::cli
