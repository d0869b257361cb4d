// The pacer's rate after losses and deliveries. The incast scenarios test it in a fabric.
#include "congestion/pacer.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

constexpr Duration kTarget = 10us;

struct PacedSender {
  explicit PacedSender(Duration rtt = 20us, uint64_t number = 0)
      : round_trip(rtt), random(seed() + number) {}

  // Sends a packet when the pacer allows, and returns the gap that then lies before the next.
  Duration send() {
    if (pacer.is_waiting()) now = std::max(now, pacer.deadline());
    pacer.on_timer(now);
    if (pacer.is_active()) pacer.on_sent(now);
    return pacer.is_active() ? pacer.deadline() - now : 0ns;
  }
  void lose(int packets) {
    for (; packets > 0; --packets) {
      send();
      const Instant sent_at = std::exchange(now, now + round_trip);
      pacer.on_congestion_loss(sent_at, round_trip, random, now);
    }
  }

  Duration round_trip;
  Random random;
  Instant now{1s};
  congestion::Pacer pacer;
};

}  // namespace

TEST_CASE("losses slow a paced QP to 1/128 of a packet per round trip, or a packet every 10 ms") {
  PacedSender near;
  near.lose(1);
  CHECK(near.send() == 20us);
  near.lose(100);
  CHECK(std::abs(to_seconds(near.send()) / (128 * 20e-6) - 1) < 0.001);
  PacedSender far(1ms);
  far.lose(100);
  CHECK(std::abs(to_seconds(far.send()) / 10e-3 - 1) < 0.001);
}

TEST_CASE("senders that lose packets together do not resend at once, or together") {
  std::set<Instant> resends;
  for (uint64_t number = 0; number < 100; ++number) {
    PacedSender sender(20us, number);
    sender.lose(1);
    CHECK(sender.pacer.deadline() - sender.now >= 10us);
    resends.insert(sender.pacer.deadline());
  }
  CHECK(resends.size() > 80);
}

TEST_CASE("pacing ends sooner at an empty queue than at a full one, and not while ECN marks") {
  const auto packets_to_end = [](Duration delay, bool marked) {
    PacedSender sender;
    sender.lose(100);
    int packets = 0;
    for (; sender.pacer.is_active() && packets < 10'000; ++packets) {
      sender.send();
      sender.pacer.on_delivery(delay, kTarget, marked);
    }
    return packets;
  };
  CHECK(packets_to_end(0us, false) < 50);
  CHECK(packets_to_end(kTarget, false) > 500);
  CHECK(packets_to_end(kTarget, false) < 10'000);
  CHECK(packets_to_end(0us, true) == 10'000);
}
