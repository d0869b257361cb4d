// How a QP answers the signals of congestion. Whole fabrics are in e2e/test_scenarios.py.
#include <utility>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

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
  CHECK(c.a.node.counters().packets_resent == 0);
  CHECK(c.a.node.counters().sacks_without_mpr == 1);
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
  REQUIRE(c.a.post(c.a.write_to(c.b, 0, 1 << 17)) == 0);
  REQUIRE(c.complete(1));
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
  CHECK(echo >= least);
  CHECK(echo <= least + (word == 0x8001 ? 0 : 16));
}
