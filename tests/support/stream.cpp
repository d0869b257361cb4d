#include "support/stream.hpp"

#include <algorithm>
#include <stdexcept>

namespace mrc::test {

void TestLink::carry(Flight& flight, Instant now, Random& random) {
  while (!departures.empty() && departures.front() <= now) departures.pop_front();
  if (flight.bytes.size() > largest_frame || departures.size() >= queue) {
    flight.lost = true;
    return;
  }
  const Duration sending(static_cast<int64_t>(static_cast<double>(flight.bytes.size()) * 8 / gbps));
  departures.push_back((departures.empty() ? now : departures.back()) + sending);
  flight.delay += departures.back() - now + delay;
  flight.lost |= random.chance(loss);
}

Stream::Stream(const Terms& terms, const TestFabric& fabric)
    : Connection(terms, fabric), random(fabric.seed) {
  bed.tamper = [this](Flight& flight) {
    (flight.from == 0 ? forward : backward).at(flight.plane).carry(flight, bed.now(), random);
    if (!flight.lost) impair(flight);
  };
}

double Stream::run(Duration time) {
  const size_t before = a.sent.size();
  bed.run_until(
      [&] {
        a.poll();
        if (a.state() != IBV_QPS_RTS) throw std::runtime_error("the stream's QP failed");
        for (; posted_ < a.sent.size() + load.writes_posted; ++posted_)
          a.post(a.write_to(b, 0, load.write_size));
        return false;
      },
      time);
  return static_cast<double>(a.sent.size() - before);
}

double Stream::resent_share() const {
  return static_cast<double>(a.node.counters().packets_resent) /
         static_cast<double>(a.node.packets_sent());
}

void Stream::set_rate(double gbps) {
  for (TestLink& link : forward) link.gbps = gbps;
  for (TestLink& link : backward) link.gbps = gbps;
}

}  // namespace mrc::test
