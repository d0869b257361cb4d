// How a QP answers the signals of congestion. Whole fabrics are in e2e/test_scenarios.py.
#include <algorithm>
#include <array>
#include <utility>

#include "congestion/nscc.hpp"
#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

constexpr uint32_t kNominalPacket = 4200;

struct LoneWindow {
  void answer(const congestion::Nscc::Feedback& feedback) {
    window.on_delivered(kNominalPacket);
    window.on_feedback(feedback, now += 400ns);
  }

  congestion::CcSettings settings{.base_rtt = 10us, .host_delay = 0ns, .least_cap_per_plane = 1};
  congestion::Nscc window{settings, 1, kNominalPacket};
  uint32_t cap = window.window();
  Instant now{1s};
};

}  // namespace

TEST_CASE_METHOD(LoneWindow, "the window shrinks only for marks with delay, and grows back") {
  CHECK(cap == 187500);
  for (int i = 0; i < 200; ++i) answer({.round_trip = 15us, .marked = true});
  for (int i = 0; i < 200; ++i) answer({.round_trip = 40us});
  CHECK(window.window() == cap);
  for (int i = 0; i < 200; ++i) answer({.round_trip = 40us, .marked = true});
  CHECK(window.window() < cap / 4);
  for (int i = 0; i < 400; ++i) answer({.round_trip = 10us});
  CHECK(window.window() == cap);
}

TEST_CASE_METHOD(LoneWindow, "a penalty shrinks the window, and the responder can restore it") {
  window.on_sent(cap);
  for (int i = 0; i < 10; ++i) answer({.round_trip = 10us, .penalty = 64});
  CHECK(window.window() < cap - 4 * kNominalPacket);
  answer({.round_trip = 10us, .restore = true});
  CHECK(window.window() == cap);
}

TEST_CASE("the cap allows for host delay, and for four bursts on each plane") {
  const congestion::CcSettings settings{.base_rtt = 10us};
  CHECK(congestion::Nscc(settings, 1, kNominalPacket).window() == 1'125'000);
  CHECK(congestion::Nscc(settings, 8, kNominalPacket).window() == 8 * 64 * kNominalPacket);
}

TEST_CASE("a SACK's MPR holds back packets only where dynamic MPR was agreed") {
  const bool agreed = GENERATE(false, true);
  Terms terms{.mtu = IBV_MTU_256, .mrc_mask = agreed ? unsigned{MRC_QP_CAP} : 0};
  terms.mrc.cap = MRC_QP_CAP_DYNAMIC_MPR;
  Connection c(terms, {.planes = 1});
  Impostor responder(c.b, c.a);
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 256)) == 0);
  c.bed.run_for(1us);
  wire::Sack sack{};
  sack.seth.cumulative.set(responder.psn(0).value());
  sack.seth.mpr = 1;
  responder.send(responder.make(wire::Opcode::kSack, responder.psn(0), sack));
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 300 * 256)) == 0);
  c.bed.run_for(20us);
  CHECK(c.a.node.packets_sent() == (agreed ? wire::kPacketsPerMpr : 301));
}

TEST_CASE("a resend beyond a window that has shrunk waits until it is within it") {
  Terms terms{.mtu = IBV_MTU_256, .mrc_mask = MRC_QP_CAP};
  terms.mrc.cap = MRC_QP_CAP_DYNAMIC_MPR;
  Connection c(terms, {.planes = 1});
  Impostor responder(c.b, c.a);
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 300 * 256)) == 0);
  c.bed.run_for(5us);
  const auto report = [&](int32_t packet, uint8_t mpr) {
    wire::Sack sack{};
    sack.seth.cumulative.set(responder.psn(packet).value());
    sack.seth.mpr = mpr;
    responder.send(responder.make(wire::Opcode::kSack, responder.psn(packet), sack));
  };
  report(0, 1);
  responder.send(responder.nack(200, wire::NackReason::kOutOfWindow));
  report(71, 0);
  CHECK((c.a.node.counters().packets_resent == 0 && c.a.node.counters().sacks_without_mpr == 1));
  report(72, 1);
  CHECK(c.a.node.counters().packets_resent == 1);
}

TEST_CASE("a responder with a backlog sends a penalty, unless its QP has that turned off") {
  const bool off = GENERATE(false, true);
  Terms terms{.mtu = IBV_MTU_256, .mrc_mask = off ? unsigned{MRC_QP_CAP} : 0};
  terms.mrc.cap = MRC_EXT_QP_CAP_NO_FLOW_CONTROL;
  Connection c(terms, {.planes = 1});
  c.b.node.ports[0]->quarters_full = 2;
  bool penalised = false;
  c.bed.tamper = [&](Flight& flight) {
    penalised |= flight.opcode() == wire::Opcode::kSack &&
                 flight.packet().control<wire::Sack>().cc.window_penalty() > 0;
  };
  REQUIRE((c.a.post(c.a.write_to(c.b, 0, 1 << 17)) == 0 && c.complete(1)));
  CHECK(penalised == !off);
}

TEST_CASE("a SACK's timestamp includes the service time, unless its unit is private") {
  const auto [word, least] =
      GENERATE(std::pair{0, 70}, std::pair{0x0001, 1070}, std::pair{0x8001, 1000});
  Connection c;
  Impostor requester(c.a, c.b);
  Impostor::Write held{.packet = 2, .flags = 0};
  if (word != 0) {
    held.time.emplace().timestamp.set(1000);
    held.time->resolution_and_type.set(word);
  }
  requester.send(held);
  requester.send(Impostor::Write{});  // 10 us, or 78 ticks, later
  const int echo =
      requester.heard(wire::Opcode::kSack).at(0).control<wire::Sack>().cc.timestamp.get();
  CHECK((echo >= least && echo <= least + (word == 0x8001 ? 0 : 16)));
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

TEST_CASE("a slow plane is limited, but not one that a busy host merely serves last") {
  const auto [first_rtt, limited] = GENERATE(std::pair{20us, true}, std::pair{400us, false});
  Testbed bed({.planes = 2});
  transport::EngineShared& context = bed.node(0).context;
  const path::EvProfile profile(context.settings.routing, 2, false, path::Reach::kT0,
                                context.random);
  path::PlaneHealth health(2, 500us);
  transport::PathControl steering(context, profile, health, 4096);
  Instant now = bed.now();
  for (int i = 0; i < 100; ++i, now += 1ms) {
    health.on_delivery(0, now, now + (i == 0 ? 10us : first_rtt));
    health.on_delivery(1, now, now + (i == 0 ? 10us : 600us));
  }
  transport::SentPacket packet{};
  for (int i = 0; i < 20; ++i) {
    packet.plane = i % 2;
    steering.on_sent(packet);
  }
  steering.on_feedback(&packet, wire::PathMark{}, {}, now);
  CHECK(steering.full_planes().contains(1) == limited);
}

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
