#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "topology/clos.hpp"

namespace mrc::path {

enum class Tier : uint8_t { kHost, kT0, kT1, kT2 };

// A switch, or a host's port, in one plane. The index counts through the whole plane.
struct Node {
  Tier tier;
  Plane plane;
  uint32_t index;

  // The reverse of name(), in any letter case. It may be of no fabric.
  static std::optional<Node> parse(std::string_view name);
  std::string name_in_plane() const;  // "h5", "t1.3"
  std::string name() const;           // "p0.t1.3"
  bool operator==(const Node&) const = default;
};

// A cable is known by its lower end.
struct Cable {
  Node lower;
  uint32_t uplink;
};

// A Clos of up to three tiers, the same in each plane. A host is one NIC. Nothing is stored per
// node, so size costs nothing here.
struct Topology {
  Plane planes = 1;
  uint32_t radix = 0;
  uint32_t hosts = 0;
  uint32_t rails = 1;  // NICs per server: consecutive hosts, each on other T0s
  uint32_t hosts_per_t0 = 0;
  uint32_t t0s_per_pod = 0;
  uint32_t pods = 1;  // without T2s to join them, a pod is a rail
  Clos clos;

  uint32_t count(Tier tier) const;
  bool has(Node node) const { return node.plane < planes && node.index < count(node.tier); }
  uint32_t uplinks(Tier tier) const;
  uint32_t downlinks(Tier tier) const;
  unsigned switches_on_longest_path() const { return 2 * static_cast<unsigned>(clos.widest()) + 1; }

  Location location(uint32_t host) const;
  std::optional<uint32_t> host_at(Location location) const;
  wire::IpAddress address(uint32_t host) const;
  bool connects(uint32_t from, uint32_t to) const {
    return reach_between(location(from), location(to)) <= clos.widest();
  }

  Node upper_end(Cable cable) const;
  // Nothing where that port is empty.
  std::optional<Cable> below(Node node, uint32_t downlink) const;
  std::string name(Cable cable) const;  // "p0.t0.2-t1.3", "p0.h5-t0.1"

  std::optional<Cable> cable_named(std::string_view name) const;

  // Cables are numbered from 0.
  size_t cables() const { return planes * cables_below(Tier::kT2); }
  size_t number_of(Cable cable) const;
  Cable cable(size_t number) const;

  // By which the nodes below know it; those above know a T1 by its pod.
  Usid usid(Node node) const;
  Usid usid_from_above(Node node) const;

 private:
  size_t cables_below(Tier tier) const;  // in one plane
};

}  // namespace mrc::path
