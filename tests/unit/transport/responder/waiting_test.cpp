// QPs that wait for a receive, and what they leave for the other QPs of their engine.
#include <algorithm>

#include "support/catch.hpp"
#include "support/crowd.hpp"

using namespace mrc;
using namespace mrc::test;
using transport::Drop;
using wire::Opcode;

namespace {

constexpr Terms kPlain{.ordering = transport::Ordering::kRc, .memory = 1 << 14, .cq_entries = 256};
constexpr size_t kBehind = 200;

// Posts an immediate, and kBehind writes whose bytes must wait for it.
void start_waiting(QpPair& pair) {
  std::fill(pair.a.memory.begin(), pair.a.memory.end(), 7);
  for (size_t i = 0; i <= kBehind; ++i) {
    ibv_send_wr write = pair.a.write_to(pair.b, 64 * i, 64);
    if (i == 0) write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    REQUIRE(pair.a.post(write) == 0);
  }
}

}  // namespace

TEST_CASE("QPs wait for receives without failing, flooding or slowing an ordered QP under loss") {
  Testbed bed({.deferred_capacity = 2048});
  Random random(seed());
  Crowd waiting(bed, full_run() ? 1000 : 40, kPlain);
  QpPair bystander(bed, kPlain);
  const auto bystander_rate = [&] {
    bed.tamper = [&](Flight& flight) { flight.lost = random.chance(0.01); };
    const Instant start = bed.now();
    const size_t goal = bystander.a.sent.size() + 20000;
    REQUIRE(bed.run_until([&] {
      bystander.keep_busy(512, 256);
      return bystander.a.sent.size() >= goal;
    }));
    bed.tamper = [](Flight&) {};
    return 1 / to_seconds(bed.now() - start);
  };
  const double alone = bystander_rate();

  for (QpPair& pair : waiting) start_waiting(pair);
  bed.run_for(500ms);
  const uint64_t sent = bed.node(0).packets_sent();
  bed.run_for(5s);
  CHECK(bed.node(1).counters().dropped(Drop::kNoResource) > 0);
  CHECK(bed.node(0).packets_sent() - sent <= 110 * waiting.size());
  CHECK(bystander_rate() >= 0.8 * alone);

  for (QpPair& pair : waiting) pair.b.post_receives(1);
  bed.run_for(20ms);
  CHECK(bed.node(0).counters().qp_errors == 0);
  CHECK(bed.node(1).allocations == 0);
  for (QpPair& pair : waiting) {
    pair.a.poll();
    REQUIRE(pair.a.sent.size() == kBehind + 1);
    REQUIRE(std::count(pair.b.memory.begin(), pair.b.memory.end(), 7) == 64 * (kBehind + 1));
  }
}

TEST_CASE("no acknowledgement is dropped when hundreds of QPs get their receives at once") {
  Testbed bed({.planes = 1});
  Crowd waiting(bed, 400, kPlain);
  for (QpPair& pair : waiting) {
    ibv_send_wr write = pair.a.write_to(pair.b, 0, 8);
    write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    REQUIRE(pair.a.post(write) == 0);
  }
  bed.run_for(20ms);
  for (QpPair& pair : waiting) pair.b.post_receives(1);
  bed.run_for(100us);
  CHECK(bed.node(1).counters().dropped(Drop::kNoTransmitRoom) == 0);
  for (QpPair& pair : waiting) {
    pair.a.poll();
    REQUIRE(pair.a.sent.size() == 1);
  }
}

TEST_CASE("a QP has room of its own, whatever the other QPs hold") {
  Testbed bed({.deferred_capacity = GENERATE(0U, 512U)});
  Crowd stuck(bed, 30, kPlain);
  for (QpPair& pair : stuck) {
    Impostor peer(pair.a, pair.b);
    for (int32_t packet = 1; packet < 300; ++packet) bed.launch(peer.make({.packet = packet}));
    bed.run_for(100us);
  }
  QpPair pair(bed, kPlain);
  Impostor peer(pair.a, pair.b);
  peer.send({.opcode = Opcode::kWriteOnlyImmediate});
  CHECK(peer.heard(Opcode::kNack).empty());
  CHECK(pair.b.qp->protocol().waiting_for_receive());
}

// A requester may count each flight of NACKs as a retry, unless a SACK shows that the peer is
// waiting.
TEST_CASE("a NACK from a QP that waits for a receive comes with a SACK that shows the wait") {
  Testbed bed({.deferred_capacity = 0});
  QpPair pair(bed, kPlain);
  Impostor peer(pair.a, pair.b);
  peer.send({.opcode = Opcode::kWriteOnlyImmediate});
  peer.flights.clear();
  peer.send({.packet = 1, .flags = 0});
  CHECK(peer.heard(Opcode::kNack).size() == 1);
  REQUIRE(peer.heard(Opcode::kSack).size() == 1);
  const wire::Seth& seth = peer.heard(Opcode::kSack)[0].control<wire::Sack>().seth;
  CHECK(seth.cack_psn() == peer.psn(-1));
  CHECK(seth.sack_offset() == 0);
  CHECK(seth.bitmap.get() == 0b11);
}
