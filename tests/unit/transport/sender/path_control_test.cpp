// Tests of how a requester limits the data in flight on each plane.
#include "transport/sender/path_control.hpp"

#include <utility>

#include "support/catch.hpp"
#include "support/testbed.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("a slow plane is limited, but not one that a busy host merely serves last") {
  const auto [first_rtt, limited] = GENERATE(std::pair{20us, true}, std::pair{400us, false});
  Testbed bed({.planes = 2});
  transport::EngineShared& shared = bed.node(0).shared;
  const path::EvProfile profile(shared.settings.routing, 2, false, path::Reach::kT0, shared.random);
  path::PlaneHealth health(2, {.least_silence = 500us, .jitter = 50us});
  path::PlaneRecords records;
  transport::PathControl path_control(shared, profile, records, health, 4096);
  Instant now = bed.now();
  for (int i = 0; i < 100; ++i, now += 1ms) {
    health.on_delivery(0, now, now + (i == 0 ? 10us : first_rtt));
    health.on_delivery(1, now, now + (i == 0 ? 10us : 600us));
  }
  transport::SentPacket packet{};
  for (int i = 0; i < 20; ++i) {
    packet.plane = i % 2;
    path_control.on_sent(packet.plane, packet.size);
  }
  path_control.on_feedback(&packet, wire::PathMark{}, {}, now);
  CHECK(path_control.planes().full().contains(1) == limited);
}
