// READs and atomics: their depths and order, what they disclose, and peers that leave.
#include <algorithm>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using wire::Opcode;

namespace {

// Here `b` reads from `a`, whose memory is random.
struct ReadBack : Connection {
  explicit ReadBack(const Terms& of_a = plain_terms(), const Terms& of_b = plain_terms())
      : Connection(of_a, of_b) {}

  void read(size_t offset, uint32_t length) {
    REQUIRE(b.post(b.request_to(a, IBV_WR_RDMA_READ, offset, length)) == 0);
  }
  bool finish(size_t count, Duration at_most = 20s) {
    return bed.run_until(
        [&] {
          b.poll();
          return b.sent.size() >= count;
        },
        at_most);
  }
  void lose(Opcode opcode) {
    bed.tamper = [opcode](Flight& flight) { flight.lost = flight.opcode() == opcode; };
  }
  void mend() {
    bed.tamper = [](Flight&) {};
  }
};

}  // namespace

TEST_CASE("a READ is sprayed over all planes, and loses nothing when one is cut") {
  ReadBack c;
  c.bed.tamper = [&](Flight& flight) {
    flight.lost = flight.plane == 2 && c.a.node.packets_sent() > 20;
  };
  c.read(0, 100'000);
  REQUIRE(c.finish(1, 50ms));
  CHECK(c.b.sent[0].opcode == IBV_WC_RDMA_READ);
  CHECK(c.b.sent[0].byte_len == 100'000);
  CHECK(c.arrived(0, 100'000));
  CHECK(c.untouched(100'000, 100));
  for (const path::Plane plane : path::PlaneSet::first(4))
    CHECK(c.a.node.counters().planes[plane].packets_sent > 4);
  CHECK(c.a.qp->protocol().status().bytes_sent >= 100'000);
  CHECK(c.b.qp->protocol().status().bytes_received == 100'000);
}

TEST_CASE("neither end has more READs under way than its depth") {
  Terms responder = plain_terms();
  Terms requester = plain_terms();
  // A requester's depth of 0 counts as 1.
  requester.read_depth = GENERATE(0, 3, 8);
  responder.responder_depth = 5;
  ReadBack c(responder, requester);
  c.lose(Opcode::kResponse);
  for (size_t i = 0; i < 20; ++i) c.read(100 * i, 100);
  c.bed.run_for(10ms);
  const uint64_t asked = std::max<uint64_t>(requester.read_depth, 1);
  CHECK(c.b.node.packets_sent() - c.b.node.counters().packets_resent == asked);
  CHECK(c.a.node.counters().reads_received == std::min<uint64_t>(asked, 5));
  c.mend();
  REQUIRE(c.finish(20));
  CHECK(c.arrived(0, 2000));
}

TEST_CASE("a resend of a response checks the region and the QP's rights again") {
  const uint32_t length = GENERATE(8, 5000);
  const int withdrawal = GENERATE(0, 1, 2, 3);
  ReadBack c;
  c.lose(Opcode::kResponse);
  c.read(0, length);
  c.bed.run_for(1ms);
  auto extent = c.a.region->extent();
  const ibv_qp_attr write_only{.qp_access_flags = IBV_ACCESS_REMOTE_WRITE};
  if (withdrawal == 0) extent.access = IBV_ACCESS_REMOTE_WRITE;
  if (withdrawal == 1) extent.length = 4;
  c.a.region->change(extent);
  if (withdrawal == 2) c.a.region.reset();
  if (withdrawal == 3) c.a.qp->modify({&write_only, IBV_QP_ACCESS_FLAGS});
  size_t disclosed = 0;
  c.bed.tamper = [&](Flight& flight) { disclosed += flight.packet().payload.size(); };
  REQUIRE(c.finish(1));
  CHECK(c.b.sent[0].status == IBV_WC_REM_ACCESS_ERR);
  CHECK(disclosed == 0);
}

TEST_CASE("a responder outlives a requester that leaves before its SACK has arrived") {
  ReadBack c;
  c.lose(Opcode::kResponseSack);
  c.read(0, 5000);
  REQUIRE(c.finish(1));
  c.a.region.reset();
  c.b.qp.reset();
  c.bed.run_for(10s);
  const uint64_t probes = c.a.node.counters().probes_sent;
  c.bed.run_for(60s);
  CHECK(c.a.node.counters().probes_sent == probes);
  CHECK(c.a.state() == IBV_QPS_RTS);
  CHECK(c.a.events.empty());
}

TEST_CASE("a READ whose responder dies after its ACK fails in the time of the retries") {
  ReadBack c;
  c.lose(Opcode::kResponse);
  c.read(0, 5000);
  c.bed.run_for(1ms);
  c.a.qp.reset();
  CHECK_FALSE(c.finish(1, 3900ms));
  REQUIRE(c.finish(1, 1s));
  CHECK(c.b.sent[0].status == IBV_WC_RETRY_EXC_ERR);
}

TEST_CASE("a READ without a timeout completes after an outage that the responder gave up on") {
  Terms patient = plain_terms();
  patient.timeout = 0;
  ReadBack c(plain_terms(), patient);
  c.lose(Opcode::kResponse);
  c.read(0, 5000);
  c.bed.run_for(1ms);
  c.bed.tamper = [](Flight& flight) { flight.lost = true; };
  c.bed.run_for(30s);
  c.mend();
  REQUIRE(c.finish(1, 1s));
  CHECK(c.arrived(0, 5000));
}

TEST_CASE("a READ fails if its peer answers probes but no response ever gets through", "[huge]") {
  ReadBack c;
  c.lose(Opcode::kResponse);
  c.read(0, 5000);
  REQUIRE(c.finish(1, 20s));
  CHECK(c.b.sent[0].status != IBV_WC_SUCCESS);
  CHECK(c.a.events == std::vector{IBV_EVENT_QP_FATAL});
}

TEST_CASE("a READ completes while a SEND of either end waits for a receive") {
  ReadBack c;
  c.a.post(c.a.request_to(c.b, IBV_WR_SEND, 0, 8));
  c.bed.run_for(1ms);
  c.read(0, 5000);
  c.b.post(c.b.request_to(c.a, IBV_WR_SEND, 0, 8));
  REQUIRE(c.finish(1, 1ms));
  CHECK(c.arrived(0, 5000));
}

TEST_CASE("a short READ does not see a later atomic, even if its response is resent") {
  ReadBack c;
  c.a.word_at(0) = 5;
  c.lose(Opcode::kResponse);
  c.read(0, 64);
  c.b.post(c.b.atomic_on(c.a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 128, 1));
  c.bed.run_for(1ms);
  c.mend();
  REQUIRE(c.finish(2));
  CHECK(c.b.word_at(0) == 5);
  CHECK(c.a.word_at(0) == 6);
}

TEST_CASE("each atomic happens once, however its packets are lost and duplicated", "[huge]") {
  ReadBack c;
  Random random(seed());
  c.a.word_at(0) = 0;
  c.bed.tamper = [&](Flight& flight) {
    Flight twin = flight;
    twin.delay += Duration(random.below(200'000));
    if (random.chance(0.3)) c.bed.launch(twin);
    flight.lost = random.chance(0.2);
  };
  // The read numbers wrap on the way.
  for (uint64_t done = 0; done < 66'000;) {
    for (size_t i = 0; i < 200; ++i)
      c.b.post(c.b.atomic_on(c.a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8 * i, 1));
    REQUIRE(c.finish(done + 200));
    for (size_t i = 0; i < 200; ++i, ++done) {
      if (c.b.word_at(8 * i) != done) FAIL("atomic " << done << " found " << c.b.word_at(8 * i));
    }
  }
  CHECK(c.a.word_at(0) == 66'000);
  CHECK(c.a.node.counters().atomics_received == 66'000);
}

TEST_CASE("a response that fits no request places nothing") {
  ReadBack c;
  Impostor peer(c.a, c.b);
  const Impostor::Write right{
      .opcode = Opcode::kResponse, .length = 100, .key = 0, .address = 0, .number = 1};
  peer.send(right);
  c.read(0, 100);
  c.bed.run_for(10us);
  Impostor::Write wrong = right;
  const int fault = GENERATE(0, 1, 2, 3, 4, 5);
  if (fault == 0) wrong.number = 2;
  if (fault == 1) wrong.packet = 1;
  if (fault == 2) wrong.length = 200;
  if (fault == 3) wrong.address = 1024;
  if (fault == 4) wrong.key = 7;
  if (fault == 5) {
    wrong.length = 50;
    wrong.message_length = 100;
  }
  peer.send(wrong);
  CHECK(c.untouched(0, 2048));
  // A read number that is not open may be that of an earlier connection, and is ignored.
  if (fault == 0) peer.send(right);
  REQUIRE(c.b.sent.size() == 1);
  CHECK(c.b.sent[0].status == (fault == 0 ? IBV_WC_SUCCESS : IBV_WC_BAD_RESP_ERR));
}

TEST_CASE("a peer that asks and never acknowledges gets one window, and holds bounded memory") {
  Terms terms = plain_terms();
  terms.responder_depth = 4;
  Connection c(terms, {.deferred_capacity = 64});
  Impostor peer(c.a, c.b);
  for (int32_t packet = 0; packet < 300; ++packet) {
    peer.send({.opcode = Opcode::kRead,
               .packet = packet,
               .length = 0,
               .message_length = 4096,
               .number = static_cast<uint16_t>(packet + 1)});
  }
  CHECK(c.b.node.counters().reads_received == 4);
  CHECK(c.b.node.counters().dropped(transport::Drop::kNoResource) > 300 - 64);
}

TEST_CASE("an atomic needs memory that is aligned as its address is") {
  ReadBack c;
  auto extent = c.a.region->extent();
  extent.start += 4;
  extent.length -= 4;
  c.a.region->change(extent);
  const Bytes before = c.a.memory;
  c.b.post(c.b.atomic_on(c.a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 0, 1));
  REQUIRE(c.finish(1));
  CHECK(c.b.sent[0].status == IBV_WC_REM_INV_REQ_ERR);
  CHECK(std::ranges::equal(c.a.memory, before));
}
