// SENDs: their placement in receives, RNR NAKs, and RC's errors.
#include <algorithm>
#include <array>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;
using wire::Opcode;

namespace {

void post_send(Connection& c, size_t offset, uint32_t length) {
  REQUIRE(c.a.post(c.a.request_to(c.b, IBV_WR_SEND, offset, length)) == 0);
}

Impostor::Write send_packet(Opcode opcode, int32_t packet, uint16_t number, uint64_t offset,
                            uint32_t length, uint32_t message_length) {
  return {.opcode = opcode,
          .packet = packet,
          .length = length,
          .message_length = message_length,
          .key = 0,
          .fill = static_cast<uint8_t>(packet + 1),
          .address = offset,
          .number = number};
}

}  // namespace

TEST_CASE(
    "a SEND's packets land in its scatter list as they come, and receives complete in order") {
  Connection c(plain_terms());
  Impostor peer(c.a, c.b);
  c.b.post_receive({c.b.element(0, 1500), c.b.element(5000, 1500)});
  c.b.post_receive({c.b.element(9000, 1024)});
  peer.send(send_packet(Opcode::kSendOnlyImmediate, 2, 2, 0, 1000, 1000));
  peer.send(send_packet(Opcode::kSendLast, 1, 1, 1024, 1024, 2048));
  CHECK(c.b.memory[9000] == 3);
  CHECK(c.b.memory[1499] == 2);
  CHECK(c.b.memory[5000] == 2);
  CHECK(c.untouched(9999, 1));
  CHECK(c.untouched(5547, 1));
  CHECK(c.b.received.empty());

  peer.send(send_packet(Opcode::kSendFirst, 0, 1, 0, 1024, 2048));
  REQUIRE(c.b.received.size() == 2);
  CHECK(c.b.received[0].opcode == IBV_WC_RECV);
  CHECK(c.b.received[0].byte_len == 2048);
  CHECK(c.b.received[1].wc_flags == IBV_WC_WITH_IMM);
  CHECK(std::ranges::count(c.b.memory, 0) == std::ssize(c.b.memory) - 3048);
  CHECK(c.b.node.counters().sends_received == 2);
}

TEST_CASE("a request completes before its reply, even if all its acknowledgements are lost") {
  Connection c(plain_terms());
  Impostor peer(c.a, c.b);
  c.b.post_receive({c.b.element(0, 8)});
  c.b.post_receive({c.b.element(0, 8)});
  for (int i = 0; i < 2; ++i) REQUIRE(c.b.post(c.b.request_to(c.a, IBV_WR_SEND, 0, 8)) == 0);
  Impostor::Write reply = send_packet(Opcode::kSendOnly, 0, 1, 0, 8, 8);
  // An ACK of a packet that has not been sent means nothing.
  reply.key = wire::Reth::kSendHasAck | peer.psn(2).value();
  peer.send(reply);
  CHECK(c.b.sent.empty());
  reply = send_packet(Opcode::kSendOnly, 1, 2, 0, 8, 8);
  reply.key = wire::Reth::kSendHasAck | peer.psn(0).value();
  peer.send(reply);
  CHECK(c.b.received.size() == 2);
  CHECK(c.b.sent.size() == 1);

  // The long SEND goes out as a run.
  peer.flights.clear();
  REQUIRE(c.b.post(c.b.request_to(c.a, IBV_WR_SEND, 0, 16384)) == 0);
  peer.send(reply);
  const auto packets = peer.heard(Opcode::kSendMiddle);
  CHECK(packets.size() == 14);
  for (const wire::Packet& packet : packets) CHECK(packet.reth->ack() == peer.psn(1));
}

TEST_CASE("a SEND that contradicts itself places nothing, and is an invalid request") {
  Impostor::Write unknown_flag = send_packet(Opcode::kSendOnly, 0, 1, 0, 8, 8);
  unknown_flag.key = 2 << 24;
  const std::array packets{unknown_flag,
                           send_packet(Opcode::kSendOnly, 0, 2, 0, 8, 8),
                           send_packet(Opcode::kSendOnly, 0, 0, 0, 8, 8),
                           send_packet(Opcode::kSendOnly, 0, 1, 0, 8, 9),
                           send_packet(Opcode::kSendOnly, 0, 1, 1024, 8, 1032),
                           send_packet(Opcode::kSendLast, 0, 1, 1000, 8, 1008),
                           send_packet(Opcode::kSendMiddle, 0, 1, 1ULL << 32, 1024, 4096),
                           send_packet(Opcode::kSendFirst, 0, 1, 0, 1024, 1024)};
  const Impostor::Write& packet = packets.at(GENERATE(0, 1, 2, 3, 4, 5, 6, 7));
  Connection c(plain_terms());
  Impostor peer(c.a, c.b);
  for (int i = 0; i < 2; ++i) c.b.post_receive({c.b.element(0, 8192)});
  peer.send(packet);
  CHECK(c.untouched(0, 8192));
  CHECK(c.b.events == std::vector{IBV_EVENT_QP_REQ_ERR});
}

TEST_CASE("a SEND without a receive is repeated once for each RNR time, until one is posted") {
  Connection c(plain_terms());
  c.a.post(c.a.write_to(c.b, 50'000, 8));
  for (size_t i = 0; i < 8; ++i) post_send(c, 4096 * i, 4096);
  c.bed.run_for(1ms);
  const uint64_t sent = c.a.node.packets_sent();
  const uint32_t window = c.a.qp->protocol().status().window;
  c.bed.run_for(6400ms);
  c.a.poll();
  CHECK(c.a.sent.size() == 1);
  // Each repeat takes the timer's 640 us and a round trip.
  CHECK(c.a.node.packets_sent() - sent > 9500);
  CHECK(c.a.node.packets_sent() - sent <= 10'000);
  CHECK(c.a.qp->protocol().status().window == window);
  CHECK(c.a.node.counters().timeouts == 0);
  CHECK(c.a.node.counters().evs_suspected == 0);
  CHECK(c.b.node.counters().rnr_naks_sent > 9500);

  for (size_t i = 0; i < 8; ++i) c.b.post_receive({c.b.element(4096 * i, 4096)});
  REQUIRE(c.complete(9, 1ms));
  CHECK(c.arrived(0, size_t{8} * 4096));
}

TEST_CASE("rnr_retry counts the responder's RNR times, but allows at least 100 ms") {
  // Code 28 is 163.84 ms, and code 0 is 655.36 ms.
  const auto [retries, timer, wait] =
      GENERATE(std::tuple<uint8_t, uint8_t, Duration>{0, 1, 100ms},
               std::tuple<uint8_t, uint8_t, Duration>{0, 0, 100ms},
               std::tuple<uint8_t, uint8_t, Duration>{3, 28, 3 * 163'840us});
  Terms sender = plain_terms();
  Terms receiver = plain_terms();
  sender.rnr_retry = retries;
  receiver.min_rnr_timer = timer;
  Connection c(sender, receiver);
  post_send(c, 0, 3000);
  post_send(c, 0, 8);
  CHECK_FALSE(c.complete(1, wait));
  REQUIRE(c.complete(2, 1ms));
  CHECK(c.a.sent[0].status == IBV_WC_RNR_RETRY_EXC_ERR);
  CHECK(c.a.sent[1].status == IBV_WC_WR_FLUSH_ERR);
  CHECK(c.b.state() == IBV_QPS_RTS);
}

TEST_CASE("a write completes although its ACK is lost and a SEND behind it waits for a receive") {
  Connection c(plain_terms());
  const Instant until = c.bed.now() + 5ms;
  c.bed.tamper = [&](Flight& flight) {
    flight.lost = flight.opcode() == Opcode::kAck && c.bed.now() < until;
  };
  c.a.post(c.a.write_to(c.b, 0, 8));
  post_send(c, 0, 8);
  CHECK(c.complete(1, 7ms));
}

TEST_CASE("only a solicited SEND notifies a CQ that is armed for those") {
  Connection c(plain_terms());
  for (const unsigned flags : {0U, unsigned{IBV_SEND_SOLICITED}}) {
    c.b.post_receive({c.b.element(0, 20'480)});
    c.b.cq.arm(true);
    ibv_send_wr request = c.a.request_to(c.b, IBV_WR_SEND, 0, 20'480);
    request.send_flags |= flags;
    c.a.post(request);
    REQUIRE(c.complete(c.a.sent.size() + 1));
    CHECK(c.b.cq.poll({}).armed == (flags == 0));
  }
}

TEST_CASE("SENDs with immediate are not bounded by max_wimm, and their RQMSN wraps") {
  Terms terms = plain_terms();
  terms.mrc.wimm = {1, 1};
  terms.mrc_mask = MRC_QP_MAX_WIMM | MRC_QP_MAX_WIMM_DEST;
  Connection c(terms);
  c.bed.tamper = [](Flight& flight) { flight.delay += flight.plane * 2us; };
  for (size_t done = 200; done <= 66'000; done += 200) {
    c.b.post_receives(200);
    for (int i = 0; i < 200; ++i) c.a.post(c.a.request_to(c.b, IBV_WR_SEND_WITH_IMM, 0, 0));
    REQUIRE(c.complete(done, 200us));
  }
  CHECK(c.b.received.size() == 66'000);
  CHECK(c.b.received.back().status == IBV_WC_SUCCESS);
}

TEST_CASE("an MRC QP neither posts nor takes what MRC 1.0 lacks") {
  const ibv_wr_opcode opcode = GENERATE(IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD);
  Terms standard = plain_terms();
  standard.ordering = transport::Ordering::kMrc;
  Connection c(plain_terms(), standard);
  c.b.post_receive({c.b.element(0, 8)});
  CHECK(c.b.post(c.b.request_to(c.a, opcode, 0, 8)) == EOPNOTSUPP);
  c.a.post(opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? c.a.atomic_on(c.b, opcode, 0, 0, 1)
                                                 : c.a.request_to(c.b, opcode, 0, 8));
  REQUIRE(c.complete(1));
  CHECK(c.a.sent[0].status == IBV_WC_REM_INV_REQ_ERR);
  CHECK(c.untouched(0, 8));
}

TEST_CASE("plain QPs that only write send only the packets of MRC 1.0") {
  Connection c(plain_terms());
  Random random(seed());
  size_t others = 0;
  c.bed.tamper = [&](Flight& flight) {
    others += wire::is_extension(flight.opcode()) ? 1 : 0;
    flight.lost = random.chance(0.2);
  };
  for (int i = 0; i < 20; ++i) {
    ibv_send_wr write = c.a.request_to(c.b, IBV_WR_RDMA_WRITE_WITH_IMM, 0, 9000);
    write.send_flags |= IBV_SEND_FENCE;
    c.a.post(write);
  }
  c.bed.run_for(1s);
  c.b.post_receives(20);
  CHECK(c.complete(20));
  CHECK(others == 0);
}
