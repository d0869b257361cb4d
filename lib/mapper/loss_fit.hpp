// Finds the switches and links (the "causes") that lose frames at random, from the losses of loop
// probes. A loop is the route of a probe that goes into the fabric and back to its sender.
//
// A loop's losses are modelled as a Poisson count whose rate is the sum of the rates of the causes
// on the loop. A cause is reported only if it makes the observed counts far more likely.
#pragma once

#include <span>
#include <vector>

#include "mapper/cover.hpp"

namespace mrc::mapper {

struct Crossing {
  size_t loop;
  // This is how often the loop passes the cause, relative to the loop that passes it least.
  double times;
};

struct LoopLosses {
  double probes = 0;  // This is the size of the sample. At 0 the loop gives no evidence.
  double lost = 0;
};

struct LossyCause {
  Suspects suspects;
  double rate;  // This is the loss per probe that crosses the cause there and back.
};

std::vector<LossyCause> fit_losses(std::span<const std::vector<Crossing>> causes,
                                   std::span<const LoopLosses> loops);

}  // namespace mrc::mapper
