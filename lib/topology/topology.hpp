// The wiring of a whole Clos fabric: its hosts, switches and cables, with their names and
// addresses.
//
// A fabric has up to three tiers of switches: T0 (leaf), T1 and T2. Each plane is a separate copy
// of that network, and each host (one NIC) has a port in every plane. Everything is computed from a
// few sizes and nothing is stored per node, so a large fabric costs no memory.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "topology/clos.hpp"

namespace mrc::path {

enum class Tier : uint8_t { kHost, kT0, kT1, kT2 };

// A switch, or a host's port, in one plane. The index counts the nodes of that tier across all
// pods.
struct Node {
  Tier tier;
  Plane plane;
  uint32_t index;

  // Parses what name() returns, in any letter case. Use Topology::has() to check that the node
  // exists in a fabric.
  static std::optional<Node> parse(std::string_view name);
  std::string name_in_plane() const;  // Examples are "h5" and "t1.3".
  std::string name() const;           // An example is "p0.t1.3".
  bool operator==(const Node&) const = default;
};

// A cable is identified by the node at its lower end, and by which of that node's uplinks it is.
struct Cable {
  Node lower;
  uint32_t uplink;
};

struct Topology {
  Plane planes = 1;
  uint32_t radix = 0;
  uint32_t hosts = 0;
  // A server has this many NICs. They are consecutive hosts, each on a different T0.
  uint32_t rails = 1;
  uint32_t hosts_per_t0 = 0;
  uint32_t t0s_per_pod = 0;
  uint32_t pods = 1;  // In a fabric without T2s to join the pods, each pod is a rail.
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
  // Returns the cable on a switch's downlink port, or nothing if that port is empty.
  std::optional<Cable> below(Node node, uint32_t downlink) const;
  std::string name(Cable cable) const;  // Returns a name such as "p0.t0.2-t1.3" or "p0.h5-t0.1".

  std::optional<Cable> cable_named(std::string_view name) const;

  // Cables are numbered from 0.
  size_t cables() const { return planes * cables_below(Tier::kT2); }
  size_t number_of(Cable cable) const;
  Cable cable(size_t number) const;

  // A switch's neighbours address it by a micro-segment ID (uSID; see clos.hpp). The two functions
  // differ only for a T1, which the T2s above it address by its pod.
  Usid usid(Node node) const;
  Usid usid_from_above(Node node) const;

 private:
  size_t cables_below(Tier tier) const;  // This counts the cables of one plane.
};

}  // namespace mrc::path
