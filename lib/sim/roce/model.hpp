// Runs a scenario on a model of RoCEv2 NICs: RC QPs that go back N after a loss, paced by DCQCN.
// The model shares no code with the production transport. docs/roce.md describes it.
#pragma once

#include "base/checked_json.hpp"
#include "sim/scenario.hpp"

namespace mrc::sim::roce {

// Returns the document that `mrc sim --transport roce --json` prints. The scenario must have been
// read with Transport::kRoce.
OrderedJson simulate(const Scenario& scenario);

}  // namespace mrc::sim::roce
