#pragma once

#include <map>
#include <memory>
#include <vector>

#include "link/settings.hpp"
#include "path/denylist.hpp"

namespace mrc::transport {

// One profile's EVs, by reach.
using EvPlan = std::vector<path::EvProfile>;

inline EvPlan deal_evs(const Settings& settings, path::Plane planes, Random& random) {
  const path::Reach widest =
      settings.routing.clos ? settings.routing.clos->widest() : path::Reach::kT0;
  EvPlan plan;
  for (int reach = 0; reach <= static_cast<int>(widest); ++reach) {
    plan.emplace_back(settings.routing, planes, settings.address.is_v4(),
                      static_cast<path::Reach>(reach), random);
  }
  return plan;
}

// What the controller has decided. It changes while QPs run. Where there is no profile 0, that id
// means what the config file says.
struct Policy {
  std::map<uint64_t, std::shared_ptr<const EvPlan>> ev_profiles;
  std::map<uint64_t, congestion::CcSettings> cc_profiles;
  path::Denylist denylist;
  path::PlaneSet disabled_ports;

  std::shared_ptr<const EvPlan> ev_profile(uint64_t id) const {
    const auto found = ev_profiles.find(id);
    return found != ev_profiles.end() ? found->second : nullptr;
  }
};

}  // namespace mrc::transport
