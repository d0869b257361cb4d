// What a requester does when packets, planes or its peer fail.
#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "support/catch.hpp"
#include "support/stream.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::wire;

namespace {

constexpr unsigned kExact = MRC_QP_TIMEOUT | MRC_QP_RETRY_CNT;

// Keeps 64 writes of 64 KiB posted, over four planes of 25 Gb/s.
struct Bulk : Stream {
  explicit Bulk(const Terms& terms = {})
      : Stream(terms, {.window_bytes = 256 << 10, .seed = seed()}) {}
};

std::vector<ibv_wc_status> statuses(const End& end) {
  std::vector<ibv_wc_status> list;
  list.reserve(end.sent.size());
  for (const ibv_wc& completion : end.sent) list.push_back(completion.status);
  return list;
}

}  // namespace

TEST_CASE("loss costs one resend each, and goodput does not depend on the ACK timeout") {
  const double clean = Bulk().run(5ms);
  std::vector<double> goodput;
  for (const uint8_t timeout : {8, 18}) {
    Bulk s({.timeout = timeout});
    s.impair = [&](Flight& flight) { flight.lost = s.random.chance(0.01); };
    goodput.push_back(s.run(5ms));
    CHECK(s.resent_share() > 0.007);
    CHECK(s.resent_share() < 0.013);
  }
  CHECK(goodput[0] == goodput[1]);
  CHECK(goodput[0] > 0.95 * clean);
}

TEST_CASE("a late plane, a stalled process and a full ring are not loss") {
  Bulk s;
  SECTION("one plane 100 us late") {
    s.impair = [](Flight& flight) { flight.delay += flight.plane == 1 ? 100us : 0us; };
    s.run(5ms);
  }
  SECTION("either end loses its core for 20 ms") {
    for (const int node : {0, 1, 0, 1}) {
      s.run(500us);
      s.bed.node(node).stalled_until = s.bed.now() + 20ms;
      s.run(21ms);
    }
  }
  SECTION("the rings are often full") {
    for (auto& port : s.a.node.ports) port->ring_full = [&] { return s.random.chance(0.2); };
    s.run(5ms);
    CHECK(s.a.node.counters().transmit_ring_full > 0);
  }
  CHECK(s.a.sent.size() > 100);
  CHECK(s.a.node.counters().packets_resent == 0);
  CHECK(s.a.node.counters().total(&transport::PlaneCounters::times_avoided) == 0);
}

TEST_CASE("reordering within a plane is learned, and then draws few resends") {
  Bulk s;
  s.impair = [&](Flight& flight) {
    if (s.random.chance(0.1)) flight.delay += Duration(s.random.below(60'000));
  };
  s.run(5ms);
  CHECK(s.resent_share() < 0.005);
}

TEST_CASE("a plane that stops delivering is avoided, probed and taken back") {
  const int direction = GENERATE(0, 2);  // forward only, or both
  Bulk s;
  s.run(1ms);
  s.impair = [&](Flight& flight) {
    flight.lost = flight.plane == 2 && (direction == 2 || flight.from == direction);
  };
  s.run(2ms);
  CHECK(s.a.node.counters().planes[2].times_avoided == 1);
  const uint64_t when_avoided = s.sent_on(2);
  CHECK(s.run(6ms) > 600);
  CHECK(s.sent_on(2) == when_avoided);

  s.impair = [](Flight&) {};
  s.run(6ms);
  const uint64_t first = s.sent_on(0);
  const uint64_t third = s.sent_on(2);
  s.run(1ms);
  CHECK(std::abs(static_cast<int64_t>((s.sent_on(0) - first) - (s.sent_on(2) - third))) <= 1);
}

TEST_CASE("a QP keeps moving through shallow queues, which drop the same frames of every burst") {
  const size_t queue = GENERATE(1, 2, 4, 16);
  const path::Plane planes = GENERATE(1, 4);
  CAPTURE(queue, planes);
  Stream s({.mtu = IBV_MTU_4096}, {.planes = planes, .window_bytes = 4 << 20, .seed = seed()});
  s.forward.fill({.gbps = 1, .queue = queue});
  s.backward.fill({.gbps = 1, .queue = queue});
  s.load.writes_posted = 128;
  s.run(50ms);
  for (int period = 0; period < 3; ++period) CHECK(s.run(30ms) > 0);
  CHECK(s.a.node.counters().timeouts == 0);
}

TEST_CASE("packets whose SACKs never arrive are sent again, and do not block the window") {
  Connection c({.mtu = IBV_MTU_256}, {.planes = 1});
  // Every other packet of the first flight is lost, and so is every SACK beyond the first bitmap.
  c.bed.tamper = [&](Flight& flight) {
    const Packet packet = flight.packet();
    flight.lost = flight.opcode() == Opcode::kSack
                      ? packet.control<Sack>().seth.sack_offset() > 2
                      : is_write(flight.opcode()) && !packet.bth->retransmitted() &&
                            flight.psn().value() % 2 == 0;
  };
  c.a.post(c.a.write_to(c.b, 0, 1 << 20));
  REQUIRE(c.complete(1, 60ms));
  CHECK(c.a.sent[0].status == IBV_WC_SUCCESS);
  CHECK(c.arrived(0, 1 << 20));
}

TEST_CASE("a timeout resends a packet even if the window is full and no probe gets through") {
  Connection c({.timeout = 8}, {.planes = 1, .window_bytes = 8192});
  c.bed.tamper = [](Flight& flight) {
    flight.lost = flight.opcode() == Opcode::kProbe ||
                  (is_write(flight.opcode()) && !flight.packet().bth->retransmitted());
  };
  c.a.post(c.a.write_to(c.b, 0, 16384));
  REQUIRE(c.complete(1, 1s));
  CHECK(c.a.sent[0].status == IBV_WC_SUCCESS);
}

TEST_CASE("a port without a link is passed over at once") {
  Bulk s;
  s.a.node.ports[1]->up = false;
  CHECK(s.run(1ms) > 50);
  CHECK(s.sent_on(1) == 0);
  CHECK(s.resent_share() == 0);
}

TEST_CASE("a lone packet is recovered in round trips, whichever of its frames is lost") {
  const auto doomed =
      GENERATE(std::multiset{Opcode::kWriteOnly}, std::multiset{Opcode::kAck},
               std::multiset{Opcode::kAck, Opcode::kSack},
               std::multiset{Opcode::kWriteOnly, Opcode::kProbe, Opcode::kWriteOnly},
               std::multiset{Opcode::kAck, Opcode::kAck, Opcode::kAck});
  Connection c({.timeout = 18});
  for (size_t i = 1; i <= 40; ++i) {
    c.a.post(c.a.write_to(c.b, 0, 8));
    REQUIRE(c.complete(i));
  }
  auto left = doomed;
  c.bed.tamper = [&](Flight& flight) {
    flight.lost = left.contains(flight.opcode());
    if (flight.lost) left.erase(left.find(flight.opcode()));
  };
  c.a.post(c.a.write_to(c.b, 8, 8));
  CHECK(c.complete(41, 250us));
  if (doomed.size() == 1)
    CHECK(c.a.node.counters().packets_resent == doomed.count(Opcode::kWriteOnly));
  CHECK(left.empty());
  CHECK(c.arrived(8, 8));
  CHECK(c.a.node.counters().timeouts == 0);
}

TEST_CASE("a SACK alone completes nothing") {
  Connection c;
  c.bed.tamper = [](Flight& flight) { flight.lost = flight.opcode() == Opcode::kAck; };
  c.a.post(c.a.write_to(c.b, 0, 5000));
  CHECK_FALSE(c.complete(1, 1s));
  REQUIRE(c.complete(1));
  CHECK(statuses(c.a) == std::vector{IBV_WC_RETRY_EXC_ERR});
}

TEST_CASE("the time to give up on a silent peer") {
  const auto time_to_fail = [](const Terms& terms) {
    Connection c(terms);
    const Impostor silent(c.b, c.a);
    const Instant start = c.bed.now();
    c.a.post(c.a.write_to(c.b, 0, 8));
    c.a.post(c.a.write_to(c.b, 0, 8));
    if (!c.complete(2, 100s)) return Duration::max();
    CHECK(statuses(c.a) == std::vector{IBV_WC_RETRY_EXC_ERR, IBV_WC_WR_FLUSH_ERR});
    return c.bed.now() - start;
  };
  SECTION("is exact for the MRC attributes") {
    const Duration expected = 1024ns * 1024 * (1 + 3 + 2 + 4);
    CHECK(std::chrono::abs(
              time_to_fail({.mrc = {.timeout = 10, .retry = {3, 2}}, .mrc_mask = kExact}) -
              expected) < 5us);
    CHECK(time_to_fail({.mrc = {.timeout = 10, .retry = {0, 25}}, .mrc_mask = kExact}) ==
          Duration::max());
  }
  SECTION("has a floor for the verbs ones") {
    const Duration time = time_to_fail({.timeout = 1});
    CHECK(time >= 4s);
    CHECK(time < 4300ms);
    CHECK(time_to_fail({.timeout = 18}) > 8s);
    CHECK(time_to_fail({.timeout = 0}) == Duration::max());
  }
}

TEST_CASE("each retriable NACK draws a resend on another plane, until the retries run out") {
  const auto reason =
      GENERATE(NackReason::kTrimmed, NackReason::kTrimmedLastHop, NackReason::kNoBitmap,
               NackReason::kNoPacketBuffer, NackReason::kNoResource, NackReason::kOutOfWindow);
  Connection c({.mrc = {.timeout = 20, .retry = {2, 0}}, .mrc_mask = kExact});
  Impostor peer(c.b, c.a);
  c.a.post(c.a.write_to(c.b, 0, 8));
  c.bed.run_for(10us);
  peer.send(peer.nack(0, reason));
  REQUIRE(peer.flights.size() == 2);
  CHECK(peer.flights[1].packet().bth->retransmitted());
  CHECK(peer.flights[1].plane != peer.flights[0].plane);
  peer.send(peer.nack(0, reason, true));
  c.bed.run_for(100us);
  CHECK(c.a.sent.empty());
  peer.send(peer.nack(0, reason, true));
  CHECK(statuses(c.a) == std::vector{IBV_WC_RETRY_EXC_ERR});
}

TEST_CASE("a responder that is short of room is not flooded") {
  Connection c({.ordering = transport::Ordering::kRc}, TestFabric{.deferred_capacity = 4});
  for (int i = 0; i < 20; ++i) {
    ibv_send_wr write = c.a.write_to(c.b, 0, 8);
    write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    c.a.post(write);
  }
  c.bed.run_for(100ms);
  CHECK(c.a.node.packets_sent() < 400);
  c.b.post_receives(20);
  REQUIRE(c.complete(20, 1ms));
  CHECK(c.a.sent.back().status == IBV_WC_SUCCESS);
}

TEST_CASE("each fatal response gives its status, and flushes the rest") {
  Connection c;
  Impostor peer(c.b, c.a);
  c.a.post(c.a.write_to(c.b, 0, 8));
  c.a.post(c.a.write_to(c.b, 0, 8));
  c.bed.run_for(10us);
  const std::vector<std::pair<Flight, ibv_wc_status>> table{
      {peer.ack(0, Syndrome::kInvalidRequest), IBV_WC_REM_INV_REQ_ERR},
      {peer.ack(0, Syndrome::kAccessError), IBV_WC_REM_ACCESS_ERR},
      {peer.ack(-1, Syndrome::kOperationalError), IBV_WC_REM_OP_ERR},
      {peer.ack(1, Syndrome::kAccessError), IBV_WC_REM_ACCESS_ERR},  // its MSN proves nothing
      {peer.nack(0, NackReason::kUnexpectedEvent), IBV_WC_REM_OP_ERR},
      {peer.ack(0, Syndrome{0x60}), IBV_WC_BAD_RESP_ERR},
      {peer.nack(0, NackReason{0x55}), IBV_WC_BAD_RESP_ERR}};
  const auto& [response, status] = table.at(GENERATE(0, 1, 2, 3, 4, 5, 6));
  peer.send(response);
  CHECK(statuses(c.a) == std::vector{status, IBV_WC_WR_FLUSH_ERR});
  CHECK(c.a.state() == IBV_QPS_ERR);
}

TEST_CASE("responses about packets that were never sent are dropped") {
  Connection c;
  Impostor peer(c.b, c.a);
  c.a.post(c.a.write_to(c.b, 0, 8));
  c.bed.run_for(10us);
  Sack sack{};
  sack.seth.cumulative.set(peer.psn(-1).value());
  sack.seth.bitmap.set(0b100);
  for (const Flight& ghost :
       {peer.ack(1), peer.ack(5, Syndrome::kAccessError),
        peer.nack(1, NackReason::kUnexpectedEvent), peer.make(Opcode::kSack, peer.psn(-1), sack)}) {
    peer.send(ghost);
  }
  CHECK(c.a.node.counters().dropped(transport::Drop::kStrayResponse) == 4);
  CHECK(c.a.sent.empty());
  CHECK(c.a.state() == IBV_QPS_RTS);
}

TEST_CASE("the request at fault gets the error, and those before it succeed") {
  Connection c;
  bool first_frame = true;
  c.bed.tamper = [&](Flight& flight) {
    flight.lost = std::exchange(first_frame, false) ||
                  (flight.opcode() == Opcode::kAck && c.b.state() == IBV_QPS_ERR &&
                   flight.packet().control<Aeth>().is_ack());
  };
  c.a.post(c.a.write_to(c.b, 0, 5000));
  ibv_send_wr bad = c.a.write_to(c.b, 5000, 8);
  const auto expected = GENERATE(IBV_WC_LOC_PROT_ERR, IBV_WC_REM_ACCESS_ERR);
  ++(expected == IBV_WC_LOC_PROT_ERR ? bad.sg_list->lkey : bad.wr.rdma.rkey);
  c.a.post(bad);
  c.a.post(c.a.write_to(c.b, 0, 8));
  REQUIRE(c.complete(3));
  CHECK(statuses(c.a) == std::vector{IBV_WC_SUCCESS, expected, IBV_WC_WR_FLUSH_ERR});
  CHECK(c.arrived(0, 5000));
  CHECK(c.untouched(5000, 8));
}

TEST_CASE("a resend does not read memory that has been deregistered") {
  Connection c;
  c.bed.tamper = [](Flight& flight) { flight.lost = wire::is_write(flight.opcode()); };
  c.a.post(c.a.write_to(c.b, 0, 8));
  c.bed.run_for(10us);
  c.a.region.reset();
  REQUIRE(c.complete(1));
  CHECK(statuses(c.a) == std::vector{IBV_WC_LOC_PROT_ERR});
  CHECK(c.a.node.packets_sent() == 1);
}

TEST_CASE("unequal path MTUs give an error, and no misplaced byte") {
  Connection c({.mtu = IBV_MTU_1024}, Terms{.mtu = GENERATE(IBV_MTU_512, IBV_MTU_2048)});
  c.a.post(c.a.write_to(c.b, 0, 10000));
  REQUIRE(c.complete(1));
  CHECK(statuses(c.a) == std::vector{IBV_WC_REM_INV_REQ_ERR});
  CHECK(std::equal(c.b.memory.begin(), c.b.memory.end(), c.a.memory.begin(),
                   [](uint8_t got, uint8_t sent) { return got == 0 || got == sent; }));
}

TEST_CASE("a send CQ that overruns raises its event and ends the QP") {
  Connection c({.cq_entries = 2});
  for (int i = 0; i < 3; ++i) c.a.post(c.a.write_to(c.b, 0, 8));
  c.bed.run_for(1ms);
  CHECK(c.a.events == std::vector{IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL});
  CHECK(c.a.state() == IBV_QPS_ERR);
}

TEST_CASE("an empty frame pool is back-pressure") {
  Connection c;
  c.a.node.pool.limit = 20;
  c.a.post(c.a.write_to(c.b, 0, 1 << 20));
  REQUIRE(c.complete(1));
  CHECK(c.arrived(0, 1 << 20));
  CHECK(c.a.node.counters().frame_pool_empty > 0);
}
