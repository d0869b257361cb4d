#include "sim/roce/routes.hpp"

#include <algorithm>
#include <span>

#include "base/random.hpp"

namespace mrc::sim::roce {

void Routes::set_withdrawn(size_t link, bool withdrawn) {
  epoch_ += withdrawn_[link] != withdrawn ? 1 : 0;
  withdrawn_[link] = withdrawn;
}

// Both hosts climb by the same uplinks until they meet, and the receiver's climb is the way down.
Route Routes::path(const Choice& choice, uint32_t number) const {
  const auto reach =
      path::reach_between(topology_.location(choice.from), topology_.location(choice.to));
  const uint32_t t1s = std::max<uint32_t>(topology_.clos.t1s, 1);
  const std::array<uint32_t, 3> uplinks{0, number % t1s, number / t1s};
  Route route{.length = 2 * (static_cast<uint32_t>(reach) + 1)};
  fabric::Node sending{fabric::Tier::kHost, 0, choice.from};
  fabric::Node receiving{fabric::Tier::kHost, 0, choice.to};
  for (uint32_t tier = 0; tier < route.length / 2; ++tier) {
    const fabric::Cable up{sending, uplinks[tier]};
    const fabric::Cable down{receiving, uplinks[tier]};
    route.links[tier] = static_cast<uint32_t>(2 * topology_.number_of(up));
    route.links[route.length - 1 - tier] = static_cast<uint32_t>(2 * topology_.number_of(down) + 1);
    sending = topology_.upper_end(up);
    receiving = topology_.upper_end(down);
  }
  return route;
}

// A host has only one link, so no path can avoid it.
bool Routes::is_usable(const Route& route) const {
  return std::ranges::none_of(std::span(route.links).subspan(1, route.length - 2),
                              [&](uint32_t link) { return withdrawn_[link]; });
}

// The hashing is resilient: a failure moves only the QPs that crossed it.
void Routes::choose(Choice& choice) {
  const uint32_t paths = topology_.clos.paths(
      path::reach_between(topology_.location(choice.from), topology_.location(choice.to)));
  Route route = path(choice, choice.hash % paths);
  if (!is_usable(route)) {
    for (const uint32_t link : std::span(route.links).first(route.length))
      avoided_[link] = avoided_[link] || withdrawn_[link];
    std::vector<uint32_t> usable;
    for (uint32_t number = 0; number < paths; ++number) {
      if (is_usable(path(choice, number))) usable.push_back(number);
    }
    if (!usable.empty()) route = path(choice, usable[mix(choice.hash) % usable.size()]);
  }
  if (choice.epoch == 0 || route != routes_[choice.route]) {
    moves_ += choice.epoch != 0 ? 1 : 0;
    choice.route = static_cast<uint32_t>(routes_.size());
    routes_.push_back(route);
  }
  choice.epoch = epoch_;
}

}  // namespace mrc::sim::roce
