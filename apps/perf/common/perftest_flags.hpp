// What mrc_write_bw and mrc_write_lat know of perftest's command line, beyond the flags that they
// take: the flags that they refuse, and the way in which perftest reads a number.
#pragma once

#include <string>
#include <vector>

#include "perf/common/options.hpp"

namespace mrc::perf {

struct RefusedFlag {
  // This is the flag's name, or its short and long names with a comma between them.
  std::string names;
  const char* reason;
};

std::vector<RefusedFlag> refused_flags(Tool tool);

// perftest reads whole numbers as C does. This rewrites such a number in decimal, and keeps what
// follows it, so "0x10K" becomes "16K". A leading 0 means octal only with `octal`. Any other text
// is returned as it is.
std::string in_decimal(const std::string& text, bool octal);

}  // namespace mrc::perf
