// The device's counters under their public names, such as "packets_resent", "plane2.packets_sent"
// and "drop.bad_icrc". mrc_ext_query_counters and `mrc stat` both report this list.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/device.hpp"

namespace mrc::control {

// Returns each counter, summed over the engines. The device must have started, and the caller must
// not hold any engine's lock, because this function takes them all.
std::vector<std::pair<std::string, uint64_t>> named_counters(runtime::Device& device);

}  // namespace mrc::control
