// Presents the result of `mrc sim` as a text summary or an HTML page with charts. Both are made
// from the JSON document that --json prints.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/checked_json.hpp"

namespace mrc::cli {

using SimResult = OrderedJson;

// Returns the lines of the summary, each as a label and its text.
std::vector<std::pair<std::string, std::string>> summary_of(const SimResult& result);
std::string page_of(const SimResult& result);

}  // namespace mrc::cli
