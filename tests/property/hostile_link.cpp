#include "property/hostile_link.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "support/catch.hpp"

namespace mrc::test {
namespace {

// Returns a link that may be slow or late, have a shallow queue, or lose large frames.
TestLink random_link(Random& random, bool may_lose_all_large_frames) {
  TestLink link{.gbps = pick(random, {100.0, 100.0, 1.0, 0.01}),
                .queue = pick<size_t>(random, {1, 4, 64, SIZE_MAX}),
                .delay = pick<Duration>(random, {0ms, 0ms, 0ms, 1ms, 20ms})};
  if (may_lose_all_large_frames) link.largest_frame = pick<size_t>(random, {SIZE_MAX, 300, 1514});
  return link;
}

}  // namespace

TestFabric random_fabric(Random& random) {
  TestFabric fabric;
  fabric.planes = static_cast<path::Plane>(1 + random.below(path::kMaxPlanes));
  fabric.routing.mode = static_cast<path::RoutingMode>(random.below(3));
  fabric.routing.srh = random.chance(0.5);
  fabric.routing.hop_widths = {6, 6};
  fabric.ipv4 = random.chance(0.3);
  fabric.window_bytes = pick(random, {4096, 32768, 1 << 20});
  fabric.deferred_capacity = pick<size_t>(random, {4, 1024, 1024});
  fabric.seed = random.next();
  return fabric;
}

void for_each_schedule(uint64_t usual, const char* tag, const std::function<void(uint64_t)>& run) {
  const uint64_t schedules =
      std::stoull(environment("MRC_TEST_SCHEDULES").value_or(std::to_string(usual)));
  const uint64_t first = std::stoull(environment("MRC_TEST_FIRST_SCHEDULE").value_or("0"));
  REQUIRE(schedules > 0);
  for (uint64_t number = first; number < first + schedules; ++number) {
    INFO(
        fmt::format("replay with: MRC_TEST_SEED={} MRC_TEST_FIRST_SCHEDULE={} "
                    "MRC_TEST_SCHEDULES=1 build/tests/unit_tests '{}'",
                    seed(), number, tag));
    // The seed is hashed first, so that neighbouring seeds share no schedules.
    REQUIRE_NOTHROW(run(mix(seed()) + number));
  }
}

void HostileLink::attach(path::Plane planes, std::function<void(const Flight&)> watch) {
  watch_ = std::move(watch);
  const uint32_t working_plane = random_.below(planes);
  for (size_t link = 0; has_links_ && link < links_.size(); ++link)
    links_[link] = random_link(random_, link / 2 != working_plane);
  bed_.tamper = [this](Flight& flight) { tamper(flight); };
  for (const int node : {0, 1}) {
    for (auto& port : bed_.node(node).ports) {
      port->burst = pick<size_t>(random_, {1, 1, 16});
      port->ring_full = [this] { return random_.chance(congestion_); };
    }
  }
}

void HostileLink::perhaps_stall() {
  if (!random_.chance(0.05)) return;
  bed_.node(static_cast<int>(random_.below(2))).stalled_until =
      bed_.now() + Duration(random_.below(3'000'000));
}

void HostileLink::tamper(Flight& flight) {
  const bool is_data = wire::is_data(flight.opcode());
  flight.delay += Duration(random_.below(jitter_)) + (flight.plane == 0 ? skew_ : 0us);
  flight.lost =
      random_.chance(loss_) || (flight.plane == dead_plane_ && bed_.now() < start_ + outage_);
  flight.lost |= flight.bytes.size() > 300 && random_.chance(loss_of_large_frames_);
  if (has_links_) links_.at(2 * flight.plane + flight.from).carry(flight, bed_.now(), random_);
  watch_(flight);
  if (!flight.lost && random_.chance(duplication_)) {
    Flight twin = flight;
    twin.delay += Duration(random_.below(pick(random_, {1000, 100'000, 20'000'000})));
    bed_.launch(twin);
  }
  if (random_.chance(congestion_)) {
    const bool trim = is_data && random_.chance(0.5);
    flight.set_traffic_class(
        wire::TrafficClass::of(trim ? wire::Dialect().dscp_trimmed : 0, wire::Ecn::kCongested));
    if (trim) flight.bytes.resize(std::min<size_t>(flight.bytes.size(), 160));
  } else if (random_.chance(corruption_)) {
    corrupt(flight);
  }
}

// Flips any bit behind the DSCP. A damaged DSCP could mark the packet as trimmed; a trimmed
// packet has no iCRC, so only the Ethernet FCS would reveal the damage.
void HostileLink::corrupt(Flight& flight) {
  flight.bytes[16 + random_.below(flight.bytes.size() - 16)] ^= 1U << random_.below(8);
}

}  // namespace mrc::test
