// The wiring of a whole Clos fabric: its hosts, switches and cables, with their names and
// addresses.
//
// A fabric has up to three tiers of switches: T0 (leaf), T1 and T2. Each plane is a separate copy
// of that network. A "host" here is one NIC, which has a port in every plane, and a server may hold
// several hosts. Everything is computed from a few sizes and nothing is stored per switch or host,
// so a large fabric costs no memory.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "topology/clos.hpp"

namespace mrc::path {

enum class Tier : uint8_t { kHost, kT0, kT1, kT2 };

// A vertex of one plane's graph: a switch, or a host's port. (Elsewhere, "node" means only a host.)
// `index` runs through all pods, from 0 to Topology::count(tier) - 1.
struct Node {
  Tier tier;
  Plane plane;
  uint32_t index;

  // Parses what name() returns, in any letter case. Use Topology::has() to check that the node
  // exists in a fabric.
  static std::optional<Node> parse(std::string_view name);
  // name_in_plane() returns "h5" for host 5, and "t1.3" for the T1 with index 3. name() puts the
  // plane in front, as in "p0.t1.3".
  std::string name_in_plane() const;
  std::string name() const;
  bool operator==(const Node&) const = default;
};

// A cable is identified by the node at its lower end, and by which of that node's uplinks it is.
struct Cable {
  Node lower;
  uint32_t uplink;
};

struct Topology {
  // This is the number of planes.
  Plane planes = 1;
  // Each switch has this many ports.
  uint32_t radix = 0;
  uint32_t hosts = 0;
  // A server has this many NICs, which have consecutive host numbers. A rail is the NICs that have
  // the same position in every server. Each rail has T0s of its own, so `rails` must divide the
  // number of T0s.
  uint32_t rails = 1;
  uint32_t hosts_per_t0 = 0;
  uint32_t t0s_per_pod = 0;
  // Without T2s, no path joins two pods. Such a fabric has several pods only if its rails are
  // separate networks, and each pod is then one rail.
  uint32_t pods = 1;
  Clos clos;

  // Returns the number of hosts, or of a tier's switches in one plane.
  uint32_t count(Tier tier) const;
  bool has(Node node) const { return node.plane < planes && node.index < count(node.tier); }
  // These return the number of ports, on one Node of the tier, that lead up and that lead down.
  uint32_t uplinks(Tier tier) const;
  uint32_t downlinks(Tier tier) const;
  unsigned switches_on_longest_path() const { return 2 * static_cast<unsigned>(clos.widest()) + 1; }

  // A `host` is a number below `hosts`. host_at() is the inverse of location(), and returns nothing
  // if no host is plugged in there.
  Location location(uint32_t host) const;
  std::optional<uint32_t> host_at(Location location) const;
  wire::IpAddress address(uint32_t host) const;
  // Whether any path joins the two hosts. There is none between pods if the fabric has no T2s.
  bool connects(uint32_t from, uint32_t to) const {
    return reach_between(location(from), location(to)) <= clos.widest();
  }

  Node upper_end(Cable cable) const;
  // Returns the cable on a switch's downlink port, or nothing if that port is empty.
  std::optional<Cable> below(Node node, uint32_t downlink) const;
  std::string name(Cable cable) const;  // Returns a name such as "p0.t0.2-t1.3" or "p0.h5-t0.1".

  // Parses what name() returns. Returns nothing if the fabric has no such cable.
  std::optional<Cable> cable_named(std::string_view name) const;

  // The cables of all planes are numbered from 0 to cables() - 1. number_of() and cable() convert
  // between a Cable and its number.
  size_t cables() const { return planes * cables_below(Tier::kT2); }
  size_t number_of(Cable cable) const;
  Cable cable(size_t number) const;

  // These return the micro-segment ID (uSID; see clos.hpp) by which a neighbouring switch forwards
  // to `node`: usid() for a packet on its way up, and usid_from_above() for one on its way down.
  // The two results differ only for a T1, which the T2s above it address by its pod.
  Usid usid(Node node) const;
  Usid usid_from_above(Node node) const;

 private:
  // Counts the cables of one plane whose lower end is in a tier below `tier`.
  size_t cables_below(Tier tier) const;
};

}  // namespace mrc::path
