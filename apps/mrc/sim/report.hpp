// A simulation's result for people to read.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <utility>
#include <vector>

namespace mrc::cli {

using SimResult = nlohmann::ordered_json;

// Labels and their texts.
std::vector<std::pair<std::string, std::string>> summary_of(const SimResult& result);
std::string page_of(const SimResult& result);

}  // namespace mrc::cli
