// The monotonic clock with which the perf tools take all their times.
#pragma once

#include "base/time.hpp"

namespace mrc::perf {

inline Instant now() { return std::chrono::steady_clock::now(); }

}  // namespace mrc::perf
