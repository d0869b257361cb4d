// Puts the results of `mrc sim` into words, from the JSON documents that --json prints.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/checked_json.hpp"

namespace mrc::cli {

using SimResult = OrderedJson;

// Returns the lines of the summary, each as a label and its text. Both transports have the same
// labels.
std::vector<std::pair<std::string, std::string>> summary_of(const SimResult& result);

struct Comparison {
  // Each row has a label, MRC's figure and RoCE's. The first row is the heading.
  std::vector<std::array<std::string, 3>> rows;
  // These sentences say what was compared, and what the figures leave out.
  std::vector<std::string> notes;
};
Comparison compare(const SimResult& mrc, const SimResult& roce);

// Returns the times of the flows that completed, in ascending order.
std::vector<double> completion_times(const SimResult& result);
// Returns a phrase for each flow that failed.
std::vector<std::string> failures_of(const SimResult& result);
// Returns "MRC" or "RoCEv2".
std::string transport_of(const SimResult& result);

}  // namespace mrc::cli
