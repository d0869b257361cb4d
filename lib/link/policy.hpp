// What a controller has set for a device: profiles of EVs, congestion control profiles, denied
// paths and disabled ports. Unlike the Settings, the policy can change while QPs run.
//
// An EV (entropy value) is the value in a packet's headers that selects its path through the
// fabric.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "link/settings.hpp"
#include "path/denylist.hpp"

namespace mrc::transport {

// All the EVs of one EV profile, as a controller or the config file defines it. Peers at different
// distances need different paths, so a plan has one path::EvProfile for each path::Reach. The reach
// is the highest tier of switches that a packet must cross to get to the peer.
using EvPlan = std::vector<path::EvProfile>;

// Generates the EVs that `settings` describes, for each reach that the fabric has. Without a Clos
// topology the plan has only the entry for kT0, which serves all peers.
inline EvPlan generate_evs(const Settings& settings, path::Plane planes, Random& random) {
  const path::Reach widest =
      settings.routing.clos ? settings.routing.clos->widest() : path::Reach::kT0;
  EvPlan plan;
  for (int reach = 0; reach <= static_cast<int>(widest); ++reach) {
    plan.emplace_back(settings.routing, planes, settings.address.is_v4(),
                      static_cast<path::Reach>(reach), random);
  }
  return plan;
}

// The maps hold the profiles that are ONLINE (complete and usable), by id. A QP names a profile of
// each kind in its attributes, and both ids are 0 by default. Unless the controller defines a
// profile 0, the id 0 stands for the settings of the config file.
struct Policy {
  std::map<uint64_t, std::shared_ptr<const EvPlan>> ev_profiles;
  std::map<uint64_t, congestion::CcSettings> cc_profiles;
  path::Denylist denylist;
  // An engine treats these ports as down, and drops the frames that arrive on them.
  path::PlaneSet disabled_ports;

  // Returns null if no EV profile with this id is ONLINE.
  std::shared_ptr<const EvPlan> ev_profile(uint64_t id) const {
    const auto found = ev_profiles.find(id);
    return found != ev_profiles.end() ? found->second : nullptr;
  }
};

}  // namespace mrc::transport
