// How the requester of a plain QP times an immediate for which its peer has posted no receive.
#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// Posts a write, a write with immediate and another write. The responder's own `rnr_retry` is 0,
// and must play no part.
struct Unexpected : Connection {
  explicit Unexpected(uint8_t rnr_retry)
      : Connection({.ordering = transport::Ordering::kRc, .timeout = 8, .rnr_retry = rnr_retry},
                   Terms{.ordering = transport::Ordering::kRc, .rnr_retry = 0}, {.seed = seed()}) {
    a.post(a.write_to(b, 0, 3000));
    ibv_send_wr write = a.write_to(b, 3000, 3000);
    write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    a.post(write);
    a.post(a.write_to(b, 6000, 3000));
  }

  void require_success() {
    b.post_receives(1);
    REQUIRE(complete(3, 2s));
    CHECK(a.sent[2].status == IBV_WC_SUCCESS);
    CHECK(b.received.size() == 1);
    CHECK(arrived(0, 9000));
  }

  Instant start = bed.now();
  Random random{seed()};
};

}  // namespace

TEST_CASE("a finite rnr_retry fails the requester in its time, and spares the responder") {
  // The default min_rnr_timer is 655.36 ms.
  const auto [rnr_retry, limit] =
      GENERATE(std::pair<uint8_t, Duration>{0, 100ms}, std::pair<uint8_t, Duration>{2, 1310720us});
  const double loss = GENERATE(0.0, 0.1);
  Unexpected c(rnr_retry);
  c.bed.tamper = [&](Flight& flight) { flight.lost = c.random.chance(loss); };
  REQUIRE(c.complete(3));
  CHECK(c.bed.now() - c.start >= limit);
  CHECK(c.bed.now() - c.start < limit + (loss > 0 ? limit : 1ms));
  CHECK(c.a.sent[0].status == IBV_WC_SUCCESS);
  CHECK(c.a.sent[1].status == IBV_WC_RNR_RETRY_EXC_ERR);
  CHECK(c.a.sent[2].status == IBV_WC_WR_FLUSH_ERR);
  CHECK(c.b.state() == IBV_QPS_RTS);
}

TEST_CASE("with rnr_retry 7 an immediate waits without limit, and almost without traffic") {
  Unexpected c(7);
  CHECK_FALSE(c.complete(2, 60s));
  CHECK(c.a.node.counters().probes_sent < 100);
  CHECK(c.a.node.counters().packets_resent == 0);
  CHECK(c.a.node.counters().timeouts == 0);
  const Instant posted = c.bed.now();
  c.require_success();
  CHECK(c.bed.now() - posted < 100us);
}

TEST_CASE("a lost ACK at the end of a long wait for a receive is asked for again") {
  Unexpected c(7);
  c.bed.run_for(20s);
  c.bed.tamper = [&, until = c.bed.now() + 10us](Flight& flight) {
    flight.lost = c.bed.now() < until;
  };
  c.require_success();
}

TEST_CASE("a requester that is descheduled past its rnr_retry sees the receive that came in time") {
  Unexpected c(0);
  c.bed.run_for(1ms);
  const uint64_t probes = c.a.node.counters().probes_sent;
  REQUIRE(c.bed.run_until([&] { return c.a.node.counters().probes_sent > probes; }));
  c.a.node.stalled_until = c.bed.now() + 300ms;
  for (auto& port : c.a.node.ports) port->burst = 1;
  c.bed.run_for(1ms);
  c.require_success();
}

TEST_CASE("a peer that dies while an immediate waits is a timeout") {
  Unexpected c(7);
  c.bed.run_for(10s);
  c.b.qp.reset();
  REQUIRE(c.complete(2, 6s));
  CHECK(c.a.sent[1].status == IBV_WC_RETRY_EXC_ERR);
}
