#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/device.hpp"

namespace mrc::runtime {

// The totals of a device that has started. The caller must not hold its lock.
std::vector<std::pair<std::string, uint64_t>> named_counters(Device& device);

}  // namespace mrc::runtime
