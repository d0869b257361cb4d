// Tests of how a QP rotates through its entropy values (EVs), each of which selects a path.
#include "path/ev_set.hpp"

#include <array>

#include "base/random.hpp"
#include "support/catch.hpp"

using namespace mrc;

TEST_CASE("a denied T1 gets no EV, and the others share its turns") {
  path::Routing routing{.mode = path::RoutingMode::kSrv6};
  routing.clos = path::Clos{.t1s = 4, .denied = {{0, 2}}};
  Random random(1);
  const path::EvProfile profile(routing, 1, false, path::Reach::kT1, random);
  path::EvSet evs(profile, true, random);
  evs.apply({profile, {}, {}, {.t0 = 1}});
  std::array<int, 4> turns{};
  for (int i = 0; i < 300; ++i) ++turns.at(path::uplinks_in(evs.next_on(0).bits.entropy).t1);
  CHECK(turns == std::array{100, 100, 0, 100});
}
