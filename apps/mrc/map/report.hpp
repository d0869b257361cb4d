// The result of `mrc map`, as text and as an HTML page. `mrc map` sends probes on loops that lead
// through chosen switches and back to the sender. The survey holds the counts of sent and lost
// probes for each loop, and the findings name the links and switches that explain the losses.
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
  // Names the links or switches that may be at fault. There are several if the probes cannot tell
  // them apart.
  std::string suspects_of(const mapper::FabricFinding& finding) const;
  // Returns suspects_of() followed by the loss rate. A dead link or switch gets no rate.
  std::string describe(const mapper::FabricFinding& finding) const;
  // Returns the HTML page.
  std::string page() const;
};

}  // namespace mrc::cli
