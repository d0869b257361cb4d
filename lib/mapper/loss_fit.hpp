// Which causes lose frames at random. A loop's losses are taken as a Poisson count whose rate is
// the sum of its causes' rates, and a cause is named only if it makes the counts far more likely.
#pragma once

#include <span>
#include <vector>

#include "mapper/cover.hpp"

namespace mrc::mapper {

struct Crossing {
  size_t loop;
  double times;  // that the loop passes the cause, against the loop that passes it least
};

struct LoopLosses {
  double close_hook = 0;  // in probes; at 0 the loop says nothing
  double lost = 0;
};

struct LossyCause {
  Suspects suspects;
  double rate;  // per probe that goes there and back
};

std::vector<LossyCause> fit_losses(std::span<const std::vector<Crossing>> causes,
                                   std::span<const LoopLosses> loops);

}  // namespace mrc::mapper
