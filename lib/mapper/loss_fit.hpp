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

// Says that a loop passes through a cause.
struct Crossing {
  // This is an index into the loops that fit_losses() is given.
  size_t loop;
  // The cause's rate counts this many times in the loop's loss. The value is usually 1, and covers
  // both the way out and the way back. It is 2 for a T0 on a loop that goes on to a T1, because a
  // probe passes that T0 twice, but passes the switch at which it turns back only once.
  double times;
};

struct LoopLosses {
  // This many probes were counted on the loop. At 0 the loop gives no evidence.
  double probes = 0;
  // This many of the probes were lost. The figure may be an estimate, and so not a whole number.
  double lost = 0;
};

// One fault that loses frames.
struct LossyCause {
  // These are the indexes of the causes that explain the losses about equally well.
  Suspects suspects;
  // This is the expected LoopLosses::lost per probe that the fault adds to a loop whose
  // Crossing::times is 1.
  double rate;
};

// Returns one entry for each fault that is found. `causes[c]` lists the loops through cause c, in
// ascending order, and `loops[l]` holds the counts of loop l.
std::vector<LossyCause> fit_losses(std::span<const std::vector<Crossing>> causes,
                                   std::span<const LoopLosses> loops);

}  // namespace mrc::mapper
