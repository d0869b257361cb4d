// Two engines at each end, behind ports that spread frames by their EV.
#include <algorithm>
#include <deque>
#include <utility>

#include "support/catch.hpp"
#include "support/connection.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

struct TwoEngines {
  // A QP pair for each way from an engine of one host to an engine of the other.
  TwoEngines() {
    Random noise(seed());
    for (const auto& [from, to] : {std::pair{0, 1}, {0, 3}, {2, 1}, {2, 3}}) {
      End& sender = senders.emplace_back(bed, from, Terms{});
      End& receiver = receivers.emplace_back(bed, to, Terms{});
      for (uint8_t& byte : sender.memory) byte = static_cast<uint8_t>(noise.next());
      sender.connect(receiver.node.address(), receiver.qpn());
      receiver.connect(sender.node.address(), sender.qpn());
      REQUIRE(sender.post(sender.write_to(receiver, 0, 1 << 20)) == 0);
    }
  }

  bool all_arrive() {
    const bool done = bed.run_until([&] {
      for (End& sender : senders) sender.poll();
      return std::all_of(senders.begin(), senders.end(),
                         [](const End& end) { return end.sent.size() == 1; });
    });
    return done && std::equal(senders.begin(), senders.end(), receivers.begin(),
                              [](const End& a, const End& b) { return a.memory == b.memory; });
  }

  Testbed bed{{.seed = seed(), .discovery = true, .engines = 2}};
  std::deque<End> senders;
  std::deque<End> receivers;
};

}  // namespace

TEST_CASE("every EV reaches the engine that owns the QP") {
  TwoEngines two;
  CHECK(two.all_arrive());
  for (int number = 0; number < 4; ++number) {
    const TestNode& node = two.bed.node(number);
    CHECK(node.counters().frames_handed_over > 0);
    CHECK(node.allocations == 0);
    CHECK(node.counters().dropped(transport::Drop::kUnknownQp) == 0);
    if (number % 2 == 0) {
      CHECK(node.counters().evs_used.count() == 128);
      CHECK(node.counters().packets_resent == 0);
    }
  }
}

TEST_CASE("an engine that stalls holds frames up, and loses none") {
  TwoEngines two;
  two.bed.node(3).stalled_until = two.bed.now() + 400us;
  CHECK(two.all_arrive());
  CHECK(two.bed.node(1).counters().hand_over_full > 0);
  CHECK(two.bed.node(3).counters().penalties_sent > 0);
  CHECK(two.bed.node(3).counters().total(&transport::PlaneCounters::packets_received) == 2048);

  two.bed.run_for(1ms);
  two.bed.node(1).engine.poll(two.bed.now());
  CHECK(two.bed.node(1).pool.in_use() <= 16);  // the outbox's stock
}
