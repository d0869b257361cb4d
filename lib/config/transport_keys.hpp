// Readers for the TOML keys that set routing and congestion control. The device's config file,
// fabric files and simulator scenarios share these keys. Each reader throws an Error if a value is
// invalid. docs/configuration.md explains the keys.
#pragma once

#include "config/table_reader.hpp"
#include "link/settings.hpp"
#include "topology/topology.hpp"

namespace mrc::config {

// Reads the keys "routing" (ECMP, structured EVs or SRv6) and "srh" (whether SRv6 packets have a
// segment routing header). Here and in read_congestion(), an absent key leaves its setting
// unchanged.
void read_routing_mode(const TableReader& table, path::Routing& routing);
// Reads the keys of congestion control, such as "congestion", "window" and "base_rtt".
void read_congestion(const TableReader& table, congestion::CcSettings& settings);
// Reads the [clos] section, which describes an SRv6 fabric's switches, into `settings.routing`.
// `settings` must already hold the address and the routing mode. Routing needs only the numbers of
// T1 and T2 switches. If the section also has the fabric's other sizes, such as "hosts" and "pods",
// the whole topology is returned. The caller must then set the topology's number of planes, which
// the section does not give.
std::optional<path::Topology> read_clos(const toml::table& table, transport::Settings& settings);
// Reads the key "deny", which names the second-tier switches (T1s) that no path may use. `clos.t1s`
// must already be set. read_clos() calls this function itself.
void read_denials(const TableReader& table, path::Clos& clos);

}  // namespace mrc::config
