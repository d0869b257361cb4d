// A snapshot of the device's counters, by name, and the forms in which the perf tools report it.
// The counters run from the device's start, so a test subtracts an earlier snapshot.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <map>
#include <string>

namespace mrc::perf {

using Counters = std::map<std::string, uint64_t>;

Counters operator-(Counters later, const Counters& earlier);

// Returns a phrase such as "missed 3, no buffer 0, errors 0". It counts the frames that the ports
// lost before the transport saw them, or failed to send, summed over the planes.
std::string describe_nic_counters(const Counters& totals);
// Nests the counters by name: "plane2.packets_sent" goes into planes[2], "engine1.packets_sent"
// goes into engines[1], and "drop.bad_icrc" goes into drops.
nlohmann::ordered_json counters_as_json(const Counters& totals);

}  // namespace mrc::perf
