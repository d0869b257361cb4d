// Several QPs that take their receives from one SRQ.
#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// `a` sends to `b`, and `c` to `d`. The receives are in the memory of `b`.
struct SharedReceives {
  SharedReceives() {
    for (const auto& [one, other] : {std::pair{&a, &b}, {&b, &a}, {&c, &d}, {&d, &c}})
      one->connect(other->node.address(), other->qpn());
  }

  Terms sharing() {
    Terms terms = plain_terms();
    terms.shared_receives = &shared;
    return terms;
  }
  void post_receives(size_t count) {
    for (size_t i = 0; i < count; ++i) REQUIRE(b.post_receive({b.element(100 * i, 100)}) == 0);
  }
  static void send(End& from, End& to, size_t count, ibv_wr_opcode opcode = IBV_WR_SEND) {
    for (size_t i = 0; i < count; ++i) from.post(from.request_to(to, opcode, 0, 100));
  }
  void run_for(Duration time) {
    bed.run_for(time);
    for (End* end : {&a, &b, &c, &d}) end->poll();
  }
  void lose_first_packet_of_a() {
    bed.tamper = [this](Flight& flight) {
      flight.lost = wire::is_data(flight.opcode()) &&
                    flight.psn() == wire::Psn(a.terms.first_psn) &&
                    flight.packet().bth->destination_qp.get() == b.qpn();
    };
  }

  Testbed bed;
  int limit_events = 0;
  transport::PostedReceives shared{{64, 1}, End::kDomain, [this] { ++limit_events; }};
  End a{bed, 0, plain_terms()};
  End b{bed, 1, sharing()};
  End c{bed, 0, plain_terms()};
  End d{bed, 1, sharing()};
};

}  // namespace

TEST_CASE("a QP that waits for its oldest message leaves half of an SRQ to the others") {
  SharedReceives s;
  s.post_receives(40);
  s.lose_first_packet_of_a();
  SharedReceives::send(s.a, s.b, 40);
  s.run_for(5ms);
  CHECK(s.shared.undrawn() == 20);
  SharedReceives::send(s.c, s.d, 20);
  s.run_for(1ms);
  CHECK(s.d.received.size() == 20);

  s.bed.tamper = [](Flight&) {};
  s.post_receives(20);
  s.run_for(200ms);
  CHECK(s.b.received.size() == 40);
  CHECK(s.a.sent.back().status == IBV_WC_SUCCESS);
}

TEST_CASE("in ERR a QP flushes only the receives that it holds, and says when it is done") {
  SharedReceives s;
  s.post_receives(10);
  s.lose_first_packet_of_a();
  SharedReceives::send(s.a, s.b, 3);
  s.run_for(1ms);
  s.b.move_to(IBV_QPS_ERR);
  s.run_for(1us);
  REQUIRE(s.b.received.size() == 3);
  CHECK(s.b.received[2].status == IBV_WC_WR_FLUSH_ERR);
  CHECK(s.b.events == std::vector{IBV_EVENT_QP_LAST_WQE_REACHED});
  CHECK(s.shared.undrawn() == 7);
}

TEST_CASE("a waiting immediate gets a receive that is posted to the SRQ, or given back to it") {
  SharedReceives s;
  s.post_receives(3);
  s.lose_first_packet_of_a();
  SharedReceives::send(s.a, s.b, 2);
  s.run_for(1ms);
  SharedReceives::send(s.c, s.d, 5, IBV_WR_RDMA_WRITE_WITH_IMM);
  s.run_for(1ms);
  CHECK(s.c.sent.size() == 1);
  s.post_receives(1);
  s.run_for(20us);
  CHECK(s.c.sent.size() == 2);
  s.b.move_to(IBV_QPS_RESET);
  s.run_for(20us);
  CHECK(s.c.sent.size() == 4);
}

TEST_CASE("an SRQ's limit event comes once, when fewer receives are left") {
  SharedReceives s;
  s.post_receives(10);
  s.shared.arm(6);
  SharedReceives::send(s.a, s.b, 4);
  s.run_for(1ms);
  CHECK(s.limit_events == 0);
  SharedReceives::send(s.c, s.d, 3);
  s.run_for(1ms);
  CHECK(s.limit_events == 1);
  CHECK(s.shared.limit() == 0);
}
