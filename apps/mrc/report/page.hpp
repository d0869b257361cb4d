// The page of `mrc report`. The findings of meshes come first, then a line for each run, and then
// the charts, in which each run keeps one colour.
#pragma once

#include <string>
#include <vector>

#include "mrc/report/results.hpp"

namespace mrc::cli::report {

std::string page_of(const std::string& title, const std::vector<Results>& runs);

}  // namespace mrc::cli::report
