// What a responder does with packets made by hand.
#include <algorithm>
#include <vector>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::wire;
using transport::Drop;
using transport::Ordering;

namespace {

struct Scene : Connection {
  explicit Scene(const Terms& terms = {}, const TestFabric& fabric = {})
      : Connection(terms, fabric), peer(a, b) {}

  const Sack& last_sack() const {
    REQUIRE_FALSE(peer.heard(Opcode::kSack).empty());
    return peer.heard(Opcode::kSack).back().control<Sack>();
  }
  void require_nak(Syndrome syndrome, int32_t packet, ibv_event_type event) const {
    REQUIRE_FALSE(peer.heard(Opcode::kAck).empty());
    const Packet nak = peer.heard(Opcode::kAck).back();
    CHECK(nak.control<Aeth>().syndrome == syndrome);
    CHECK(nak.bth->psn() == peer.psn(packet));
    CHECK(b.state() == IBV_QPS_ERR);
    CHECK(b.events == std::vector{event});
  }
  uint64_t dropped(Drop cause) const { return b.node.counters().dropped(cause); }

  Impostor peer;
};

}  // namespace

TEST_CASE("a SACK shows the hole and echoes its trigger; closing the hole draws the ACK") {
  Scene s({.first_psn = 0xFFFFFE});
  s.peer.send({.packet = 0});
  s.peer.send({.packet = 2, .offset = 16, .flags = Bth::kRetransmission});
  CHECK(s.b.memory[16] == 0xAB);
  const Sack& sack = s.last_sack();
  CHECK(sack.seth.cack_psn() == s.peer.psn(0));
  CHECK(sack.seth.sack_offset() == 0);
  CHECK(sack.seth.bitmap.get() == 0b101);
  CHECK(sack.seth.trigger_offset() == 2);
  CHECK(sack.seth.entropy.get() == 0x1234C001);
  CHECK(sack.seth.requester_qp.get() == (s.a.qpn() & 0xFFFF));
  CHECK(sack.seth.mpr == 0);
  CHECK(sack.cc.out_of_order_count() == 1);
  CHECK(sack.cc.received_units.get() == 1);
  CHECK(s.peer.heard(Opcode::kSack).back().bth->retransmitted());

  s.peer.send({.packet = 3});
  s.peer.send({.packet = 1, .flags = 0});
  CHECK(s.last_sack().seth.cack_psn() == s.peer.psn(3));
  const Packet ack = s.peer.heard(Opcode::kAck).back();
  CHECK(ack.bth->psn() == s.peer.psn(3));
  CHECK(ack.control<Aeth>().syndrome == Syndrome::kAck);
  CHECK(ack.control<Aeth>().msn.get() == 4);
}

TEST_CASE("the bitmap starts where the specification's example has it") {
  Scene s({.first_psn = 406});
  s.peer.send({.packet = 800 - 406});
  s.peer.flights.clear();
  for (const int psn : {673, 704, 705, 680})
    s.bed.launch(s.peer.make({.packet = psn - 406, .flags = 0}));
  s.bed.run_for(10us);
  REQUIRE(s.peer.heard(Opcode::kSack).size() == 1);
  CHECK(s.last_sack().seth.sack_offset() == 268);
  CHECK(s.last_sack().seth.bitmap.get() == 0x180000081);
}

TEST_CASE("the window's edges") {
  Scene s;
  s.peer.send({.packet = 4096});
  CHECK(s.dropped(Drop::kBeyondWindow) == 1);
  CHECK(s.peer.flights.empty());
  CHECK(s.untouched(0, 8));
  s.peer.send({.packet = -60000});
  CHECK(s.dropped(Drop::kDuplicate) == 1);
  CHECK(s.untouched(0, 8));
  CHECK(s.last_sack().seth.trigger_offset() < 0);
  CHECK(s.peer.heard(Opcode::kAck).size() == 1);
  s.peer.send({.packet = 4095});
  CHECK(s.b.memory[0] == 0xAB);
  s.peer.send({.packet = 4095, .fill = 1});
  CHECK(s.dropped(Drop::kDuplicate) == 2);
  CHECK(s.b.memory[0] == 0xAB);
}

TEST_CASE("probes, marks and trims are answered at once") {
  Scene s;
  SECTION("a probe draws a SACK with its id") {
    Peth peth{};
    peth.probe_id.set(0x9001);
    peth.time.stamp(128 * 55);
    s.peer.send(s.peer.make(Opcode::kProbe, Psn(123), peth));
    CHECK(s.last_sack().seth.answers_probe());
    CHECK(s.last_sack().seth.trigger.get() == 0x9001);
    CHECK(s.last_sack().cc.timestamp.get() == 55);
    CHECK(s.peer.heard(Opcode::kSack).back().bth->psn() == Psn(0));
  }
  SECTION("CE draws SKIP_ONCE") {
    Flight marked = s.peer.make({.flags = 0});
    marked.set_traffic_class(TrafficClass::of(0, Ecn::kCongested));
    s.peer.send(marked);
    CHECK(s.last_sack().seth.mark() == PathMark::kSkipOnce);
  }
  SECTION("and no SACK names a trigger that never came") {
    Flight marked = s.peer.make({.packet = 3});
    marked.set_traffic_class(TrafficClass::of(0, Ecn::kCongested));
    s.peer.send(marked);
    REQUIRE(s.peer.heard(Opcode::kSack).size() == 1);
    CHECK(s.last_sack().seth.trigger_offset() == 4);
  }
  SECTION("a packet marked as trimmed is not placed, even if it is whole") {
    Flight trimmed = s.peer.make({});
    trimmed.set_traffic_class(TrafficClass::of(Dialect().dscp_trimmed_last_hop, Ecn::kCapable));
    s.peer.send(trimmed);
    CHECK(s.peer.heard(Opcode::kNack).at(0).control<Neth>().reason == NackReason::kTrimmedLastHop);
    CHECK(s.untouched(0, 8));
  }
  SECTION("an endpoint request draws a response with its identifier") {
    Erth erth{};
    erth.operation_bits = GENERATE(0, 1);
    s.peer.route.destination_qp = kEndpointQpn;
    s.peer.send(s.peer.make(Opcode::kEndpointRequest, Psn(0x7234), erth));
    const Packet response = s.peer.heard(Opcode::kEndpointResponse).at(0);
    CHECK(response.bth->psn() == Psn(0x7234));
    CHECK(response.bth->destination_qp.get() == kEndpointQpn);
    CHECK(response.control<Eeth>().operation() == erth.operation());
  }
}

TEST_CASE("frames that are not for this QP are counted, and dropped in silence") {
  Scene s;
  const auto dropped_as = [&](Drop cause, const Flight& flight) {
    s.peer.send(flight);
    return s.dropped(cause) == 1 && s.peer.flights.empty() && s.untouched(0, 64) &&
           s.b.state() == IBV_QPS_RTS;
  };
  const auto with = [&](auto Route::*field, auto value) {
    const Route before = s.peer.route;
    s.peer.route.*field = value;
    Flight flight = s.peer.make({});
    s.peer.route = before;
    return flight;
  };
  const IpAddress stranger = *IpAddress::parse("2001:db8::99");
  CHECK(dropped_as(Drop::kWrongSource, with(&Route::source, stranger)));
  CHECK(dropped_as(Drop::kWrongDestination, with(&Route::destination, stranger)));
  CHECK(dropped_as(Drop::kUnknownQp, with(&Route::destination_qp, s.b.qpn() ^ 0x100)));
  CHECK(dropped_as(Drop::kBadPKey, with(&Route::p_key, uint16_t{0x8001})));
  CHECK(dropped_as(Drop::kNotMrc, with(&Route::udp_port, uint16_t{53})));
  Flight flight = s.peer.make({});
  flight.bytes[flight.bytes.size() - 6] ^= 1;
  CHECK(dropped_as(Drop::kBadIcrc, flight));
  flight.bytes[14 + 40 + 5] ^= 4;
  CHECK(dropped_as(Drop::kMalformed, flight));
  flight.bytes.resize(60);
  CHECK(dropped_as(Drop::kTruncated, flight));
}

TEST_CASE("an invalid request ends the QP with NAK 0x61") {
  Scene s;
  s.peer.send(GENERATE(
      Impostor::Write{.opcode = Opcode{0xC5}}, Impostor::Write{.length = 8, .message_length = 9},
      Impostor::Write{.length = 1028},
      Impostor::Write{.opcode = Opcode::kWriteFirst, .length = 512, .message_length = 4000},
      Impostor::Write{.opcode = Opcode::kWriteFirst, .length = 1024, .message_length = 1024},
      Impostor::Write{.opcode = Opcode::kWriteMiddle, .length = 1024, .message_length = 0x80000001},
      Impostor::Write{
          .opcode = Opcode::kWriteLast, .offset = 1024, .length = 0, .message_length = 2048},
      Impostor::Write{
          .opcode = Opcode::kWriteLast, .offset = 1024, .length = 8, .message_length = 1040}));
  s.require_nak(Syndrome::kInvalidRequest, 0, IBV_EVENT_QP_REQ_ERR);
  CHECK(s.untouched(0, 4096));
}

TEST_CASE("an immediate beyond the limit ends the QP with NAK 0x61, after those before it") {
  Scene s({.mrc = {.wimm = {2, 2}}, .mrc_mask = MRC_QP_MAX_WIMM_DEST});
  s.b.post_receives(3);
  for (const int packet : {1, 2, 3})
    s.peer.send({.opcode = Opcode::kWriteOnlyImmediate, .packet = packet});
  s.peer.send({.packet = 0});
  s.require_nak(Syndrome::kInvalidRequest, 3, IBV_EVENT_QP_REQ_ERR);
  REQUIRE(s.b.received.size() == 3);
  CHECK(s.b.received[1].status == IBV_WC_SUCCESS);
  CHECK(s.b.received[2].status == IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE("a write without the right to it ends the QP with NAK 0x62") {
  Scene s({.memory = 4096});
  Impostor::Write write{.key = s.b.region->key()};
  auto extent = s.b.region->extent();
  SECTION("a wrong key") { *write.key ^= 0x10000; }
  SECTION("a stale key") { s.b.region.emplace(s.b.node.memory, extent); }
  SECTION("past the end") { write.offset = 4089; }
  SECTION("before the start") { write.offset = -1; }
  SECTION("round the address space") { write.offset = -End::kIova - 4; }
  SECTION("a message that ends outside") { write = {Opcode::kWriteFirst, 0, 0, 1024, 4097}; }
  SECTION("another domain's region, or one that is read-only") {
    if (GENERATE(true, false)) {
      extent.domain = transport::DomainId{2};
    } else {
      extent.access = IBV_ACCESS_LOCAL_WRITE;
    }
    write.key = s.b.region.emplace(s.b.node.memory, extent).key();
  }
  SECTION("a QP that takes no writes") {
    ibv_qp_attr attr{};
    s.b.qp->modify({&attr, IBV_QP_ACCESS_FLAGS});
  }
  s.peer.send(write);
  s.require_nak(Syndrome::kAccessError, 0, IBV_EVENT_QP_ACCESS_ERR);
  s.peer.flights.clear();
  s.peer.send({.packet = 1});
  s.require_nak(Syndrome::kAccessError, 0, IBV_EVENT_QP_ACCESS_ERR);
  CHECK(s.untouched(0, 4096));
}

TEST_CASE("an immediate without a receive ends an MRC QP with NAK 0x63") {
  Scene s;
  s.peer.send({.opcode = Opcode::kWriteOnlyImmediate});
  s.require_nak(Syndrome::kOperationalError, 0, IBV_EVENT_QP_FATAL);
}

TEST_CASE("a receive CQ that overruns ends both QPs through NACK 0x19") {
  Connection c({}, Terms{.cq_entries = 1});
  c.b.post_receives(2);
  for (int i = 0; i < 2; ++i) {
    ibv_send_wr write = c.a.write_to(c.b, 0, 8);
    write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    c.a.post(write);
  }
  c.bed.run_for(1ms);
  REQUIRE(c.complete(2));
  CHECK(c.b.events == std::vector{IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL});
  CHECK(c.a.sent[1].status == IBV_WC_REM_OP_ERR);
}

TEST_CASE("in ordered mode the end of a message waits for what came before") {
  Scene s({.ordering = Ordering::kRc}, {.deferred_capacity = 3});
  const auto filled = [&](uint8_t value) {
    return std::count(s.b.memory.begin(), s.b.memory.end(), value);
  };
  SECTION("the bulk does not") {
    s.peer.send({.packet = 1, .length = 1000});
    CHECK(filled(0xAB) == 936);
    CHECK(s.untouched(936, 64));
    s.peer.send({.packet = 0, .offset = 900, .length = 200, .fill = 1});
    CHECK(filled(0xAB) == 1000);
    CHECK(filled(1) == 100);
  }
  SECTION("a tail may begin in the packet before the last") {
    s.peer.send({Opcode::kWriteFirst, 1, 0, 1024, 1024 + 16});
    CHECK(filled(0xAB) == 1024 - 48);
  }
  SECTION("held bytes are checked against their key again") {
    s.peer.send({.packet = 1});
    const auto extent = s.b.region->extent();
    s.b.region.emplace(s.b.node.memory, extent);
    s.peer.send({.packet = 0, .offset = 64});
    s.require_nak(Syndrome::kAccessError, 1, IBV_EVENT_QP_ACCESS_ERR);
    CHECK(s.untouched(0, 8));
  }
  SECTION("with no room to hold them the packet is NACKed, and the one whose turn it is never") {
    for (const int packet : {1, 2, 3}) s.peer.send({.packet = packet, .offset = 8U * packet});
    CHECK(s.peer.heard(Opcode::kNack).at(0).control<Neth>().reason == NackReason::kNoResource);
    s.peer.send({.packet = 0});
    CHECK(filled(0xAB) == 24);
    CHECK(s.dropped(Drop::kNoResource) == 1);
  }
}
