// The planes, switches, links and paths that an operator has taken out of use, and the test of
// whether a path to a given peer avoids them all. A path is identified by its entropy value (EV).
// T0, T1 and T2 are the tiers of switches, from the hosts up.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "path/ev_profile.hpp"

namespace mrc::path {

// A denied plane, switch or link, described as a pattern. Think of a path as two halves, each of
// which climbs from one of the two hosts to the path's highest switch. The path crosses the element
// if either half matches every field that is set. For example, `plane` alone is a whole plane,
// adding `pod` and `t0` gives one T0, and adding `t1` too gives the link from that T0 to a T1. The
// fields are numbered as in Location and Uplinks (topology/clos.hpp).
struct Element {
  Plane plane = 0;
  std::optional<uint16_t> pod;
  std::optional<uint16_t> t0;
  // This is the T0's port to a host.
  std::optional<uint16_t> port;
  std::optional<uint16_t> t1;
  std::optional<uint16_t> t2;

  // Whether the half of a path that climbs from the host at `end`, through `uplinks` and as high as
  // `reach`, crosses this element. The plane is not compared: the caller must check it.
  bool is_above(Location end, Reach reach, Uplinks uplinks) const {
    return pod.value_or(end.pod) == end.pod && t0.value_or(end.t0) == end.t0 &&
           port.value_or(end.port) == end.port &&
           (!t1 || (reach >= Reach::kT1 && t1 == uplinks.t1)) &&
           (!t2 || (reach == Reach::kT2 && t2 == uplinks.t2));
  }
};

struct Denylist {
  struct DeniedEv {
    EvName name;
    // The EV is denied only in the profile with this id or, without an id, in every profile.
    std::optional<uint64_t> profile;
  };

  std::vector<Element> elements;
  std::vector<DeniedEv> evs;

  bool empty() const { return elements.empty() && evs.empty(); }
};

// The EVs of a profile, as the denylist restricts them between this device, which is plugged in at
// `own`, and one peer.
struct PathsToPeer {
  const EvProfile& profile;
  const Denylist& denylist;
  Location own;
  Location peer;

  // If this returns true, the caller need not test each EV with allows().
  bool allows_all() const { return denylist.empty() && !profile.has_gaps(); }
  // An EV can be denied by the denylist, or already be marked as denied in its profile.
  bool allows(const Ev& ev) const { return !ev.denied && (denylist.empty() || !is_listed(ev)); }

 private:
  // Whether the denylist names the EV, or an element that the EV's path crosses.
  [[gnu::noinline]] bool is_listed(const Ev& ev) const {
    const Reach reach = reach_between(own, peer);
    const Uplinks uplinks = uplinks_in(ev.bits.entropy);
    const auto is_crossed = [&](const Element& element) {
      return element.plane == ev.plane &&
             (element.is_above(own, reach, uplinks) || element.is_above(peer, reach, uplinks));
    };
    const auto is_named = [&, name = profile.name_of(ev)](const Denylist::DeniedEv& denied) {
      return denied.name == name && (!denied.profile || denied.profile == profile.terms().id);
    };
    return std::any_of(denylist.elements.begin(), denylist.elements.end(), is_crossed) ||
           (profile.names_its_evs() &&
            std::any_of(denylist.evs.begin(), denylist.evs.end(), is_named));
  }
};

}  // namespace mrc::path
