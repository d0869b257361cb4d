// Tests of the order in which an engine serves its ports, its timers and its QPs.
#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

TEST_CASE("timers wait for the answers in a backlog, but not for the end of a flood") {
  Connection c({}, TestFabric{.planes = 1});
  Impostor peer(c.b, c.a);
  c.a.post(c.a.write_to(c.b, 0, 8));
  c.bed.run_for(10us);
  c.a.node.stalled_until = c.bed.now() + 10ms;
  const bool flood = GENERATE(false, true);
  for (int i = 0; i < (flood ? 1000 : 100); ++i) c.bed.launch({1, 0, Bytes(60)});
  c.bed.launch(peer.ack(0));
  REQUIRE(c.complete(1));
  CHECK((c.a.node.counters().probes_sent > 0) == flood);
}

TEST_CASE("QPs that share an engine take turns, whatever the size of their messages") {
  Connection c({.mtu = IBV_MTU_256});
  End small(c.bed, 0, c.a.terms);
  End its_peer(c.bed, 1, c.a.terms);
  small.connect(c.b.node.address(), its_peer.qpn());
  its_peer.connect(c.a.node.address(), small.qpn());
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 1 << 20)) == 0);
  REQUIRE(small.post(small.write_to(its_peer, 0, 1 << 14)) == 0);
  REQUIRE(c.bed.run_until([&] {
    small.poll();
    return !small.sent.empty();
  }));
  CHECK(c.a.node.packets_sent() < 4096);
  CHECK(c.complete(1));
}
