// What a host must know about a Clos fabric to route packets through it with SRv6.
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

// Where a host is plugged in. A fabric's addresses are assigned so that the last three 16-bit
// groups of a host's IPv6 address are its pod, T0 and port. of() accepts any address, but the
// result means nothing for an address that was assigned otherwise.
struct Location {
  uint16_t pod = 0;
  uint16_t t0 = 0;  // T0s are numbered within their pod.
  // This is the number of the T0's port to the host.
  uint16_t port = 0;

  static Location of(const wire::IpAddress& address) {
    const auto group = [&](size_t at) {
      return static_cast<uint16_t>(address.bytes[at] << 8 | address.bytes[at + 1]);
    };
    return {group(10), group(12), group(14)};
  }
};

// The "reach" of two hosts is the highest tier that a packet must climb to between them.
enum class Reach : uint8_t { kT0, kT1, kT2 };

inline Reach reach_between(Location from, Location to) {
  return from.pod != to.pod ? Reach::kT2 : from.t0 != to.t0 ? Reach::kT1 : Reach::kT0;
}

// A uSID consists of a role (3 bits), a plane (3 bits) and an index (10 bits). The role says what
// kind of hop the uSID names. A switch forwards only to its neighbours, so an index need only tell
// those neighbours apart, and not all the switches of a tier. That is why ten bits are enough for
// three tiers.
struct Usid {
  enum class Role : uint8_t {
    kT0 = 1,
    kT1 = 2,
    kHost = 3,
    kT2 = 4,
    // This names a T1 on the way down from a T2. A T2 has one T1 in each pod, so the index is the
    // pod's number.
    kPod = 5,
  };
  static constexpr unsigned kIndexes = 1 << 10;

  // The index of a kHost is the T0's port to the host, and the index of a kT0 is the T0's number in
  // its pod. For a kT1 or kT2, the index is the number of the uplink that leads to that switch.
  Role role;
  Plane plane;
  uint16_t index;

  // of() decodes a uSID's 16 bits, and bits() is its inverse.
  static Usid of(uint16_t bits) {
    return {static_cast<Role>(bits >> 13), static_cast<Plane>(bits >> 10 & 7),
            static_cast<uint16_t>(bits % kIndexes)};
  }
  uint16_t bits() const {
    return static_cast<uint16_t>(static_cast<unsigned>(role) << 13 | plane << 10 |
                                 index % kIndexes);
  }
};

// The choices that a path makes on its way up: `t1` is the T0's uplink, and `t2` is the T1's. The
// way down then follows from the destination. In a Clos fabric, an entropy value (EV) therefore
// encodes only these two numbers and the plane.
struct Uplinks {
  uint16_t t1 = 0;
  uint16_t t2 = 0;
};

// The width of the fabric's upper tiers, and the T1s that the config file denies (takes out of
// use).
struct Clos {
  // A denial covers the T1 on uplink `t1` of the T0s, in every pod of the plane.
  struct Denial {
    Plane plane;
    uint16_t t1;
  };

  uint16_t t1s = 0;  // Each T0 has this many uplinks.
  uint16_t t2s = 0;  // Each T1 has this many uplinks.
  std::vector<Denial> denied;

  // Returns the highest tier that the fabric has.
  Reach widest() const { return t2s > 0 ? Reach::kT2 : t1s > 0 ? Reach::kT1 : Reach::kT0; }
  // Returns the number of paths, in one plane, between two hosts at `reach`, denied paths included.
  uint32_t paths(Reach reach) const {
    return reach == Reach::kT0 ? 1 : t1s * (reach == Reach::kT2 ? t2s : 1);
  }
  bool denies(Plane plane, uint16_t t1) const {
    return std::any_of(denied.begin(), denied.end(),
                       [&](Denial each) { return each.plane == plane && each.t1 == t1; });
  }
};

}  // namespace mrc::path
