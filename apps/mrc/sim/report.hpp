// Presents the result of `mrc sim` as a text summary or an HTML page with charts. Both are made
// from the JSON document that --json prints.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <utility>
#include <vector>

namespace mrc::cli {

using SimResult = nlohmann::ordered_json;

// Returns the lines of the summary, each as a label and its text.
std::vector<std::pair<std::string, std::string>> summary_of(const SimResult& result);
std::string page_of(const SimResult& result);

}  // namespace mrc::cli
