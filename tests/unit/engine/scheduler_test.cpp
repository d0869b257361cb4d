// How the QPs of one engine share its ports, and what many QPs cost.
#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "support/catch.hpp"
#include "support/crowd.hpp"
#include "support/instructions.hpp"
#include "support/stream.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

constexpr uint32_t kBulk = 1 << 16;
constexpr Terms kTerms{.mtu = IBV_MTU_4096, .memory = kBulk, .cq_entries = 256};
constexpr Terms kTiny{.memory = 1 << 15, .cq_entries = 4};

// Node 0 sends through four ports of 10 Gb/s, whose transmit rings hold 1,024 full frames each.
struct DeepRings : Testbed {
  DeepRings() {
    constexpr Duration kRingTime = 3400us;
    tamper = [this](Flight& flight) {
      if (flight.from != 0) return;
      Instant& idle = idle_from[flight.plane];
      idle = std::max(idle, now()) + Duration(flight.bytes.size() * 8 / 10);
      flight.delay += idle - now();
    };
    for (path::Plane plane = 0; plane < 4; ++plane)
      node(0).ports[plane]->ring_full = [=, this] { return idle_from[plane] > now() + kRingTime; };
  }

  // Calls `post` after every poll for `time`, and returns how many bytes node 1 got meanwhile.
  template <typename Post>
  double bytes_in(Duration time, Post post) {
    const auto received = [&] {
      return node(1).counters().total(&transport::PlaneCounters::bytes_received);
    };
    const uint64_t before = received();
    post();
    run_until([&] { return post(), false; }, time);
    return static_cast<double>(received() - before);
  }

  std::array<Instant, 4> idle_from{};
};

// Gives each QP more writes than a test has time to send.
void load(Crowd& crowd) {
  for (QpPair& pair : crowd) pair.keep_busy(kBulk, 256);
}

}  // namespace

TEST_CASE("a small write takes little longer beside many bulk QPs than beside one") {
  struct Result {
    Duration latency;
    double bytes;
  };
  const uint32_t size = GENERATE(8, 10000);
  const auto beside = [&](size_t count) {
    DeepRings bed;
    Crowd bulk(bed, count, kTerms);
    QpPair small(bed, kTerms);
    load(bulk);
    bed.run_for(500us);
    const double bytes = bed.bytes_in(2500us, [&] { small.keep_busy(size, 1); });
    for (QpPair& pair : bulk) pair.a.poll();
    const auto [least, most] = std::minmax_element(
        bulk.begin(), bulk.end(),
        [](const QpPair& x, const QpPair& y) { return x.a.sent.size() < y.a.sent.size(); });
    CHECK(most->a.sent.size() - least->a.sent.size() <= 2);
    return Result{Duration(2500us) / std::max<int64_t>(small.a.sent.size(), 1), bytes};
  };
  const Result one = beside(1);
  const Result many = beside(64);
  CHECK(many.latency.count() <= 2 * one.latency.count());
  CHECK(many.bytes >= 0.98 * one.bytes);
}

TEST_CASE("a peer that is slow to start does not leave a long queue for good") {
  const auto small_writes_after = [](Duration sleep) {
    DeepRings bed;
    Crowd bulk(bed, 8, kTerms);
    QpPair small(bed, kTerms);
    bed.node(1).stalled_until = bed.now() + sleep;
    load(bulk);
    bed.run_for(15ms);
    bed.bytes_in(3ms, [&] { small.keep_busy(8, 1); });
    return static_cast<double>(small.a.sent.size());
  };
  CHECK(small_writes_after(150us) >= 0.8 * small_writes_after(0us));
}

TEST_CASE("a stream of small writes leaves half of the packets to a bulk QP") {
  Testbed bed({.planes = 1});
  Crowd bulk(bed, 1, {.mtu = IBV_MTU_256, .memory = kBulk});
  Crowd small(bed, 200, kTiny);
  load(bulk);
  for (int round = 0; round < 100; ++round) {
    for (QpPair& pair : small) pair.keep_busy(8, 4);
    bed.run_for(300ns);
  }
  const auto all = static_cast<double>(bed.node(0).packets_sent());
  const auto of_bulk = static_cast<double>(bulk[0].a.qp->protocol().status().packets_sent);
  CHECK(of_bulk >= 0.4 * all);
  CHECK(of_bulk <= 0.6 * all);
}

TEST_CASE("QPs that are not answered do not hold up another QP to the same peer") {
  DeepRings bed;
  Crowd orphans(bed, 2, kTerms);
  Crowd healthy(bed, 1, kTerms);
  for (QpPair& pair : orphans) pair.b.qp.reset();
  load(orphans);
  // The orphans' probes have backed off by then, and their ACK timeout has just expired.
  bed.run_for(GENERATE(2ms, 68ms));
  load(healthy);
  CHECK(bed.bytes_in(1ms, [] {}) >= 0.8 * 5e6);
}

TEST_CASE("many QPs fill a long path") {
  Testbed bed({.planes = 1});
  Random random(seed());
  TestLink link{.gbps = 25, .delay = 2ms};
  bed.tamper = [&](Flight& flight) {
    if (flight.from == 0) link.carry(flight, bed.now(), random);
  };
  Crowd crowd(bed, 16, kTerms);
  load(crowd);
  bed.run_for(25ms);
  const uint64_t before = bed.node(1).counters().messages_received;
  bed.run_for(8ms);
  CHECK((bed.node(1).counters().messages_received - before) * kBulk > 22'000'000);
}

TEST_CASE("many QPs do not flood a slow path", "[huge]") {
  const uint32_t size = GENERATE(16 << 10, 32 << 10);
  Testbed bed({.planes = 1});
  Random random(seed());
  TestLink link{.gbps = 0.4, .queue = 2048};
  bed.tamper = [&](Flight& flight) {
    if (flight.from == 0) link.carry(flight, bed.now(), random);
  };
  Crowd crowd(bed, 1200, {.mtu = IBV_MTU_4096, .memory = size, .cq_entries = 4});
  for (QpPair& pair : crowd) {
    pair.keep_busy(size, 1);
    bed.run_for(50us);
  }
  bed.run_for(2s);
  CHECK(bed.node(1).counters().messages_received == crowd.size());
  CHECK(bed.node(0).counters().packets_resent < crowd.size());
}

TEST_CASE("destroying a busy QP costs no more among many", "[huge]") {
  const auto cost_among = [](size_t count) {
    Testbed bed;
    for (auto& port : bed.node(0).ports) port->ring_full = [] { return true; };
    Crowd crowd(bed, count, kTiny);
    for (QpPair& pair : crowd) pair.keep_busy(1 << 15, 1);
    bed.run_for(10us);
    for (QpPair& pair : crowd) pair.keep_busy(8, 2);
    return instructions_of([&] { crowd[count - 2].a.qp.reset(); });
  };
  cost_among(20);  // The first run also pays for binding the symbols of shared libraries.
  CHECK(cost_among(1000) <= 2 * cost_among(20));
}

TEST_CASE("QPs without a next hop cost a poll nothing, and send once they have one", "[huge]") {
  const auto cost_beside = [](size_t count) {
    Testbed bed({.discovery = true});
    bed.tamper = [](Flight& flight) { flight.lost = true; };
    Crowd crowd(bed, count, kTiny);
    for (QpPair& pair : crowd) pair.keep_busy(8, 1);
    bed.run_for(20ms);
    const uint64_t cost = instructions_of([&] { bed.node(0).engine.send_now(bed.now()); });
    bed.tamper = [](Flight&) {};
    bed.run_for(50ms);
    CHECK(bed.node(1).counters().messages_received == count);
    return cost;
  };
  CHECK(cost_beside(200) <= 2 * cost_beside(2));
}

TEST_CASE("a QP whose only path is down sends as soon as the link is back") {
  Connection c({}, {.planes = 2, .discovery = true});
  c.bed.tamper = [](Flight& flight) { flight.lost = flight.plane == 0; };
  c.bed.run_for(1ms);
  c.a.node.ports[1]->up = false;
  c.a.post(c.a.write_to(c.b, 0, 8));
  c.bed.run_for(30ms);
  c.a.node.ports[1]->up = true;
  CHECK(c.complete(1, 50us));
}
