// What a node must know about a Clos fabric to route packets through it with SRv6.
//
// Hosts plug into T0 (leaf) switches, T1 switches join the T0s of a pod, and T2 switches join the
// pods. The sender lists the hops of a packet's path in its outer IPv6 destination, as 16-bit
// micro-segment IDs (uSIDs). Every plane (a port of each host, and the network behind those ports)
// has the same shape and numbering.
#pragma once

#include <algorithm>
#include <vector>

#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::path {

// Where a node is plugged in. The last three 16-bit groups of the node's address give the location.
struct Location {
  uint16_t pod = 0;
  uint16_t t0 = 0;  // T0s are numbered within their pod.
  uint16_t port = 0;

  static Location of(const wire::IpAddress& address) {
    const auto group = [&](size_t at) {
      return static_cast<uint16_t>(address.bytes[at] << 8 | address.bytes[at + 1]);
    };
    return {group(10), group(12), group(14)};
  }
};

// The highest tier that a packet must climb to on its way between two nodes.
enum class Reach : uint8_t { kT0, kT1, kT2 };

inline Reach reach_between(Location from, Location to) {
  return from.pod != to.pod ? Reach::kT2 : from.t0 != to.t0 ? Reach::kT1 : Reach::kT0;
}

// A uSID consists of a role (3 bits), a plane (3 bits) and an index (10 bits). A switch routes only
// to its neighbours, so an index need only tell those neighbours apart. That is why ten bits are
// enough for three tiers.
struct Usid {
  enum class Role : uint8_t {
    kT0 = 1,
    kT1 = 2,
    kHost = 3,
    kT2 = 4,
    kPod = 5,  // A T2 addresses the T1 below it by that T1's pod.
  };
  static constexpr unsigned kIndexes = 1 << 10;

  Role role;
  Plane plane;
  uint16_t index;

  static Usid of(uint16_t bits) {
    return {static_cast<Role>(bits >> 13), static_cast<Plane>(bits >> 10 & 7),
            static_cast<uint16_t>(bits % kIndexes)};
  }
  uint16_t bits() const {
    return static_cast<uint16_t>(static_cast<unsigned>(role) << 13 | plane << 10 |
                                 index % kIndexes);
  }
};

// The uplinks that a packet takes to a T1 and to a T2. In a Clos fabric, these two choices are the
// whole of an entropy value (EV), and the packet's entropy fields carry them.
struct Uplinks {
  uint16_t t1 = 0;
  uint16_t t2 = 0;
};

// The width of the fabric's upper tiers, and the T1s that the config file denies (takes out of
// use).
struct Clos {
  struct Denial {
    Plane plane;
    uint16_t t1;
  };

  uint16_t t1s = 0;  // Each T0 has this many uplinks.
  uint16_t t2s = 0;  // Each T1 has this many uplinks.
  std::vector<Denial> denied;

  Reach widest() const { return t2s > 0 ? Reach::kT2 : t1s > 0 ? Reach::kT1 : Reach::kT0; }
  // Returns the number of paths, in one plane, between two nodes at that reach.
  uint32_t paths(Reach reach) const {
    return reach == Reach::kT0 ? 1 : t1s * (reach == Reach::kT2 ? t2s : 1);
  }
  bool denies(Plane plane, uint16_t t1) const {
    return std::any_of(denied.begin(), denied.end(),
                       [&](Denial each) { return each.plane == plane && each.t1 == t1; });
  }
};

}  // namespace mrc::path
