// What a device spends on its peers when it has thousands of them.
#include <deque>
#include <set>

#include "support/catch.hpp"
#include "support/connection.hpp"
#include "support/instructions.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// Node 0 knows `count` peers that never answer.
struct SilentPeers : Testbed {
  SilentPeers(const TestFabric& fabric, size_t count) : Testbed(fabric) {
    tamper = [this](Flight& flight) {
      frames += flight.from == 0 ? 1 : 0;
      flight.lost = true;
    };
    while (peers.size() < count) add();
  }

  void add() {
    wire::IpAddress address = node(1).address();
    address.bytes[8] = 1 + peers.size() / 256;
    address.bytes[9] = peers.size() % 256;
    peers.emplace_back(node(0).shared.directory, node(0).shared.settings, address);
  }

  std::deque<transport::Directory::Hold> peers;
  uint64_t frames = 0;
};

}  // namespace

TEST_CASE("a new peer costs no more among many", "[huge]") {
  const bool discovery = GENERATE(false, true);
  const auto cost_among = [&](size_t count) {
    SilentPeers bed({.planes = 1, .discovery = discovery}, count);
    bed.run_for(1500us);
    return instructions_of([&] {
      bed.add();
      bed.node(0).engine.agent().on_timer(bed.now());
    });
  };
  CHECK(cost_among(900) <= 2 * cost_among(9));
}

TEST_CASE("silent peers are asked at a limited rate, which does not delay a new peer") {
  SilentPeers bed({.planes = 1, .discovery = true}, 5000);
  bed.run_for(1s);
  bed.frames = 0;
  bed.run_for(1s);
  CHECK(bed.frames >= 500);
  CHECK(bed.frames <= 1100);

  const transport::Directory::Hold live(bed.node(0).shared.directory, bed.node(0).shared.settings,
                                        bed.node(1).address());
  bed.run_for(5ms);
  bed.tamper = [](Flight&) {};
  bed.run_for(5ms);
  CHECK(live.node().resolved().contains(0));
}

TEST_CASE("when a network comes back, all its silent peers are found at once") {
  SilentPeers bed({.planes = 1, .discovery = true}, 3000);
  bed.run_for(1s);
  bed.tamper = [&](Flight& flight) {
    flight.lost = true;
    auto message = wire::parse_neighbour(flight.bytes);
    if (flight.from != 0 || !message) return;
    message->kind = wire::NeighbourMessage::Kind::kAdvertisement;
    std::swap(message->sender, message->target);
    Flight answer{1, 0, Bytes(wire::kFrameCapacity)};
    answer.bytes.resize(wire::write_neighbour(
        answer.bytes.data(), {message->sender_mac, {{2, 0, 0, 0, 9, 9}}}, *message));
    bed.launch(answer);
  };
  bed.run_for(510ms);
  CHECK(std::all_of(bed.peers.begin(), bed.peers.end(),
                    [](const auto& peer) { return peer.node().resolved().contains(0); }));
}

TEST_CASE("every one of many peers is told of a lost port, even as peers leave") {
  SilentPeers bed({.planes = 2}, 1000);
  bed.run_for(1ms);
  std::set<std::string> told;
  bed.tamper = [&](Flight& flight) {
    flight.lost = true;
    told.insert(flight.packet().destination().to_string());
  };
  bed.node(0).ports[1]->up = false;
  bed.run_for(1us);
  bed.peers.pop_back();
  bed.run_for(1900us);
  CHECK(told.size() == 999);
}
