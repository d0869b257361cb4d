// The planes, switches, links and paths that an operator has taken out of use, and the test of
// whether a path to a given peer avoids them all. A path is identified by its entropy value (EV).
// T0, T1 and T2 are the tiers of switches, from the hosts up.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "path/ev_profile.hpp"

namespace mrc::path {

// A plane, switch or link, described as a pattern that every path through it matches at one of the
// path's two ends. An empty field matches anything.
struct Element {
  Plane plane = 0;
  std::optional<uint16_t> pod;
  std::optional<uint16_t> t0;
  std::optional<uint16_t> port;
  std::optional<uint16_t> t1;
  std::optional<uint16_t> t2;

  // Whether the path that climbs from `end` through `uplinks` crosses this element. The caller
  // compares the planes.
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
    std::optional<uint64_t> profile;  // Without an id, the EV is denied in every profile.
  };

  std::vector<Element> elements;
  std::vector<DeniedEv> evs;

  bool empty() const { return elements.empty() && evs.empty(); }
};

// The EVs of a profile, as the denylist restricts them between this node and one peer.
struct PathsToPeer {
  const EvProfile& profile;
  const Denylist& denylist;
  Location own;
  Location peer;

  bool allows_all() const { return denylist.empty() && !profile.has_gaps(); }
  bool allows(const Ev& ev) const { return !ev.denied && (denylist.empty() || !is_listed(ev)); }

 private:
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
