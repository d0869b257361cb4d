// Neighbour discovery, and what happens when a port loses its link.
#include <set>
#include <utility>
#include <vector>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

bool is_data(const Flight& flight) { return flight.packet().reth != nullptr; }

wire::MacAddress destination_of(const Flight& flight) {
  return flight.packet().ethernet->destination;
}

// Keeps `a` writing for that long. Returns the data packets that it sent on each plane meanwhile.
std::vector<uint64_t> keep_writing(Connection& c, Duration time) {
  const auto before = c.a.node.counters().planes;
  for (const Instant end = c.bed.now() + time; c.bed.now() < end;) {
    REQUIRE(c.a.post(c.a.write_to(c.b, 0, 16384)) == 0);
    REQUIRE(c.complete(c.a.sent.size() + 1));
    c.bed.run_for(time / 50);
  }
  std::vector<uint64_t> sent;
  for (path::Plane plane = 0; plane < 4; ++plane) {
    sent.push_back(c.a.node.counters().planes[plane].packets_sent - before[plane].packets_sent);
  }
  return sent;
}

}  // namespace

TEST_CASE("each plane finds the peer's port of the same plane, even on one switch") {
  const bool ipv4 = GENERATE(false, true);
  const bool one_switch = GENERATE(false, true);
  Connection c({}, {.routing = {}, .ipv4 = ipv4, .discovery = true});
  std::set<std::pair<int, int>> ways;
  c.bed.tamper = [&](Flight& flight) {
    const wire::MacAddress to = destination_of(flight);
    if (is_data(flight)) ways.emplace(flight.plane, to.is_unicast() ? to.bytes[5] : -1);
    if (!one_switch) return;
    flight.lost = true;
    for (path::Plane port = 0; port < 4; ++port) {
      if (!to.is_unicast() || to.bytes[5] == port)
        c.bed.launch({flight.from, port, flight.bytes, 5us + port * 1us});
    }
  };
  keep_writing(c, 100us);
  ways.clear();
  keep_writing(c, 1ms);
  CHECK(ways == std::set<std::pair<int, int>>{{0, 0}, {1, 1}, {2, 2}, {3, 3}});
  CHECK(c.arrived(0, 16384));
  CHECK(c.a.node.counters().packets_resent == 0);
}

TEST_CASE("no data goes to a plane until its next hop answers, and asking goes on") {
  Connection c({}, {.discovery = true});
  bool cut = true;
  c.bed.tamper = [&](Flight& flight) { flight.lost = cut && flight.plane == 2; };
  CHECK(keep_writing(c, 3s)[2] == 0);
  cut = false;
  CHECK(keep_writing(c, 1s)[2] > 50);
  CHECK(c.a.node.counters().packets_resent == 0);
}

TEST_CASE("a peer stops using a plane when told that its port is down, and returns to it") {
  Connection c;
  keep_writing(c, 1ms);
  c.b.node.ports[1]->up = false;
  c.bed.run_for(20us);
  CHECK(keep_writing(c, 3s)[1] == 0);
  CHECK(c.a.node.counters().packets_resent == 0);
  CHECK(c.b.node.counters().planes[1].links_lost == 1);

  c.b.node.ports[1]->up = true;
  const bool update_is_lost = GENERATE(false, true);
  c.bed.tamper = [&](Flight& flight) {
    flight.lost = update_is_lost && flight.opcode() == wire::Opcode::kEndpointRequest;
  };
  c.bed.run_for(update_is_lost ? Duration(1100ms) : 20us);
  const auto sent = keep_writing(c, 1ms);
  CHECK(sent[1] > 0);
  CHECK(sent[1] == sent[0]);
}
