// The keys that tune the transport for a fabric.
#pragma once

#include "config/table_reader.hpp"
#include "link/settings.hpp"
#include "topology/topology.hpp"

namespace mrc::config {

// The keys "routing" and "srh".
void read_routing_mode(const TableReader& table, path::Routing& routing);
void read_congestion(const TableReader& table, congestion::CcSettings& settings);
// The [clos] section, after the address and the routing.
// Returns the whole plan but for its planes, if the section gives its sizes.
std::optional<path::Topology> read_clos(const toml::table& table, transport::Settings& settings);
// The key "deny": T1s by their names in the plan.
void read_denials(const TableReader& table, path::Clos& clos);

}  // namespace mrc::config
