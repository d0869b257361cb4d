#pragma once

#include <optional>
#include <string>

#include "path/clos.hpp"

namespace mrc::fabric {

enum class Tier : uint8_t { kHost, kT0, kT1, kT2 };

// A switch, or a host's port, in one plane. The index counts through the whole plane.
struct Node {
  Tier tier;
  path::Plane plane;
  uint32_t index;

  std::string name_in_plane() const;  // "h5", "t1.3"
  std::string name() const;           // "p0.t1.3"
};

// A cable is known by its lower end.
struct Cable {
  Node lower;
  uint32_t uplink;
};

// A Clos of up to three tiers, the same in each plane. A host is one NIC. Nothing is stored per
// node, so size costs nothing here.
struct Topology {
  path::Plane planes = 1;
  uint32_t radix = 0;
  uint32_t hosts = 0;
  uint32_t rails = 1;  // NICs per server: consecutive hosts, each on other T0s
  uint32_t hosts_per_t0 = 0;
  uint32_t t0s_per_pod = 0;
  uint32_t pods = 1;  // without T2s to join them, a pod is a rail
  path::Clos clos;

  uint32_t count(Tier tier) const;
  uint32_t uplinks(Tier tier) const;
  uint32_t downlinks(Tier tier) const;
  unsigned switches_on_longest_path() const { return 2 * static_cast<unsigned>(clos.widest()) + 1; }

  path::Location location(uint32_t host) const;
  std::optional<uint32_t> host_at(path::Location location) const;
  wire::IpAddress address(uint32_t host) const;
  bool connects(uint32_t from, uint32_t to) const {
    return path::reach_between(location(from), location(to)) <= clos.widest();
  }

  Node upper_end(Cable cable) const;
  // Nothing where that port is empty.
  std::optional<Cable> below(Node node, uint32_t downlink) const;
  std::string name(Cable cable) const;  // "p0.t0.2-t1.3", "p0.h5-t0.1"

  // Cables are numbered from 0.
  size_t cables() const { return planes * cables_below(Tier::kT2); }
  size_t number_of(Cable cable) const;
  Cable cable(size_t number) const;

  // By which the nodes below know it; those above know a T1 by its pod.
  path::Usid usid(Node node) const;
  path::Usid usid_from_above(Node node) const;

 private:
  size_t cables_below(Tier tier) const;  // in one plane
};

}  // namespace mrc::fabric
