// Presents the results of `mrc sim` as an HTML page with charts.
#pragma once

#include <span>
#include <string>

#include "mrc/sim/summary.hpp"

namespace mrc::cli {

// `results` has one run, or MRC's and then RoCE's, which the charts overlay.
std::string page_of(std::span<const SimResult> results);

}  // namespace mrc::cli
