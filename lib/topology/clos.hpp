// The uSID plan of a Clos fabric, as far as a node must know it. Every plane is alike.
#pragma once

#include <algorithm>
#include <vector>

#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::path {

// Where a node is plugged in: the last three groups of its address.
struct Location {
  uint16_t pod = 0;
  uint16_t t0 = 0;  // within its pod
  uint16_t port = 0;

  static Location of(const wire::IpAddress& address) {
    const auto group = [&](size_t at) {
      return static_cast<uint16_t>(address.bytes[at] << 8 | address.bytes[at + 1]);
    };
    return {group(10), group(12), group(14)};
  }
};

// How far up a packet must go.
enum class Reach : uint8_t { kT0, kT1, kT2 };

inline Reach reach_between(Location from, Location to) {
  return from.pod != to.pod ? Reach::kT2 : from.t0 != to.t0 ? Reach::kT1 : Reach::kT0;
}

// A uSID is role (3 bits), plane (3) and index (10). Routes lead only to neighbours, so an index
// need only tell a switch's neighbours apart: that is how three tiers fit into ten bits.
struct Usid {
  enum class Role : uint8_t {
    kT0 = 1,
    kT1 = 2,
    kHost = 3,
    kT2 = 4,
    kPod = 5
  };  // kPod: a T1, from above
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

// The choices on the way up. An EV of a planned fabric is just this, and carries it on the wire.
struct Uplinks {
  uint16_t t1 = 0;
  uint16_t t2 = 0;
};

struct Clos {
  struct Denial {
    Plane plane;
    uint16_t t1;
  };

  uint16_t t1s = 0;  // a T0's uplinks
  uint16_t t2s = 0;  // a T1's
  std::vector<Denial> denied;

  Reach widest() const { return t2s > 0 ? Reach::kT2 : t1s > 0 ? Reach::kT1 : Reach::kT0; }
  uint32_t paths(Reach reach) const {
    return reach == Reach::kT0 ? 1 : t1s * (reach == Reach::kT2 ? t2s : 1);
  }
  bool denies(Plane plane, uint16_t t1) const {
    return std::any_of(denied.begin(), denied.end(),
                       [&](Denial each) { return each.plane == plane && each.t1 == t1; });
  }
};

}  // namespace mrc::path
