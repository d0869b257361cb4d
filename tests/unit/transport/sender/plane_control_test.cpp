// What a slow, late or half-broken plane costs a QP, against the same plane dead, and what the QP
// says about it.
#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/plane_log.hpp"
#include "support/catch.hpp"
#include "support/stream.hpp"

using namespace mrc;
using namespace mrc::test;
using Kind = path::PlaneSymptom::Kind;

namespace {

constexpr path::Plane kSick = 1;

struct Sickness {
  const char* name;
  TestLink link;
  Kind symptom = Kind::kNone;
};

// Four planes of equal rate, with a window of 200 µs.
struct Planes : Stream {
  explicit Planes(double gbps, path::Plane planes = 4)
      : Stream({.mtu = IBV_MTU_4096},
               {.planes = planes,
                .window_bytes = std::max(static_cast<uint32_t>(gbps * 100'000), 128U << 10),
                .seed = seed()}) {
    set_rate(gbps);
    a.node.shared.watch_planes(
        [this](const wire::IpAddress&, path::Plane plane, const path::PlaneSymptom& symptom) {
          reports.emplace_back(plane, symptom.kind);
        });
  }

  // A link is never faster than the healthy ones.
  void infect(TestLink& link, const TestLink& sick) {
    const double gbps = std::min(link.gbps, sick.gbps);
    link = sick;
    link.gbps = gbps;
  }
  path::PlaneSymptom symptom() const { return a.qp->protocol().status().symptoms[kSick]; }

  std::vector<std::pair<path::Plane, Kind>> reports;
};

std::vector<Sickness> sicknesses() {
  return {{"1 Mb/s", {.gbps = 0.001, .queue = 512}},
          {"10 Mb/s", {.gbps = 0.01, .queue = 512}},
          {"100 Mb/s", {.gbps = 0.1, .queue = 512}},
          {"300 Mb/s", {.gbps = 0.3, .queue = 512}},
          {"1 Gb/s", {.gbps = 1, .queue = 512}},
          {"1 Gb/s behind a shallow queue", {.gbps = 1, .queue = 4}},
          {"1 ms late", {.delay = 1ms}},
          {"50 ms late", {.delay = 50ms}},
          {"1% loss", {.loss = 0.01}},
          {"10% loss", {.loss = 0.1}},
          {"50% loss", {.loss = 0.5}},
          {"90% loss", {.loss = 0.9}},
          {"an MTU of 1500", {.largest_frame = 1514}}};
}

}  // namespace

TEST_CASE("a sick plane costs little more than a dead one", "[huge]") {
  const auto load = GENERATE(Stream::Load{64 << 10, 128}, Stream::Load{4 << 10, 128});
  const auto goodput = [&](const TestLink& link, bool both_ways, Duration healthy_for) {
    Planes s(10);
    s.load = load;
    s.run(healthy_for);
    s.infect(s.forward[kSick], link);
    if (both_ways) s.infect(s.backward[kSick], link);
    return s.run(full_run() ? 400ms : 40ms);
  };
  const double dead = goodput({.loss = 1}, true, 0ms);
  bool both_ways = false;
  for (const Sickness& sickness : sicknesses()) {
    for (int round = 0; round < (full_run() ? 2 : 1); ++round) {
      both_ways = !both_ways;
      INFO(fmt::format("{}, {}, writes of {} bytes", sickness.name,
                       both_ways ? "both ways from the start" : "one way after a while",
                       load.write_size));
      const double ratio = goodput(sickness.link, both_ways, both_ways ? 0ms : 2ms) / dead;
      CHECK(ratio >= 0.85);
    }
  }
}

TEST_CASE("a sick plane does not slow a QP that sends one write at a time", "[huge]") {
  const auto goodput = [](const TestLink& link, bool on_the_way_back) {
    Planes s(10);
    s.load = {4 << 10, 1};
    s.infect(on_the_way_back ? s.backward[kSick] : s.forward[kSick], link);
    return s.run(300ms);
  };
  const double dead = goodput({.loss = 1}, false);
  for (const Sickness& sickness : sicknesses()) {
    for (const bool on_the_way_back : {false, true}) {
      INFO(fmt::format("{}, on the way {}", sickness.name, on_the_way_back ? "back" : "out"));
      CHECK(goodput(sickness.link, on_the_way_back) / dead >= 0.85);
    }
  }
}

TEST_CASE("a sick plane's symptom is reported once, and the plane is taken back when it recovers",
          "[huge]") {
  const Sickness sickness = GENERATE(Sickness{"dead", {.loss = 1}, Kind::kSilent},
                                     Sickness{"slow", {.gbps = 0.01}, Kind::kSlow},
                                     Sickness{"late", {.delay = 20ms}, Kind::kSlow},
                                     Sickness{"lossy", {.loss = 0.3}, Kind::kLossy},
                                     Sickness{"small MTU", {.largest_frame = 1514}, Kind::kMtu});
  INFO(sickness.name);
  Planes s(0.5);
  s.run(10ms);
  const TestLink healthy = s.forward[kSick];
  s.infect(s.forward[kSick], sickness.link);
  s.run(700ms);
  CHECK(s.symptom().kind == sickness.symptom);
  if (sickness.symptom == Kind::kMtu) CHECK(s.symptom().needed_mtu == 4228);

  s.forward[kSick] = healthy;
  s.run(800ms);
  CHECK(s.symptom().kind == Kind::kNone);
  CHECK(s.reports == std::vector{std::pair{kSick, sickness.symptom}});
  const uint64_t before = s.sent_on(kSick);
  const double packets = s.run(20ms) * 16;
  CHECK(std::abs(static_cast<double>(s.sent_on(kSick) - before) / (packets / 4) - 1) < 0.1);
}

TEST_CASE("one short outage of a plane is not reported") {
  Planes s(0.5);
  s.run(10ms);
  s.forward[kSick].loss = 1;
  s.run(170ms);
  s.forward[kSick].loss = 0;
  s.run(500ms);
  CHECK(s.a.node.counters().planes[kSick].times_avoided == 1);
  CHECK(s.reports.empty());
}

TEST_CASE("planes of unequal but useful speed are all used", "[huge]") {
  const double gbps = GENERATE(5.0, 2.5, 1.0);
  const size_t queue = GENERATE(512, 16);
  const double equal = Planes(10).run(20ms);
  Planes s(10);
  s.forward[kSick] = {.gbps = gbps, .queue = queue};
  s.run(20ms);
  CAPTURE(gbps, queue);
  const uint64_t before = s.sent_on(kSick);
  CHECK(s.run(20ms) / equal > 0.95 * (30 + gbps) / 40);
  CHECK(static_cast<double>(s.sent_on(kSick) - before) > 0.75 * equal * 16 * gbps / 40);
}

TEST_CASE("equal planes carry equal shares under loss that they all have", "[huge]") {
  const double loss = GENERATE(0.01, 0.05);
  Planes s(10);
  for (TestLink& link : s.forward) link.loss = loss;
  s.impair = [&](Flight& flight) { flight.delay += flight.plane * 5us; };
  s.run(50ms);
  const auto [least, most] = std::minmax({s.sent_on(0), s.sent_on(1), s.sent_on(2), s.sent_on(3)});
  CHECK(static_cast<double>(least) > 0.95 * static_cast<double>(most));
  CHECK(s.reports.empty());
}

TEST_CASE("a sick plane carries the data once it is the best that is left", "[huge]") {
  const TestLink sick = GENERATE(TestLink{.delay = 20ms}, TestLink{.loss = 0.6});
  const TestLink worse = GENERATE(TestLink{.loss = 1}, TestLink{.largest_frame = 1514});
  CAPTURE(sick.loss, worse.loss);
  Planes s(1, 2);
  s.infect(s.forward[kSick], sick);
  s.run(300ms);
  s.infect(s.forward[0], worse);
  s.run(300ms);
  CHECK(s.run(1s) >= 2);
}

TEST_CASE("a late plane is taken back, however many probes overtake its answers") {
  Planes s(10, 2);
  s.load = {4 << 10, 1};
  s.infect(s.forward[kSick], {.delay = 20ms});
  s.run(100ms);
  s.infect(s.forward[0], {.largest_frame = 1514});
  CHECK(s.run(500ms) >= 2);
}

TEST_CASE("a path that is late or loses large packets is left, although its plane is well",
          "[huge]") {
  const bool is_late = GENERATE(false, true);
  const auto run = [&](bool sick) {
    Stream s({.mtu = IBV_MTU_4096}, {.planes = 2,
                                     .routing = {.mode = path::RoutingMode::kEcmp},
                                     .window_bytes = 256 << 10,
                                     .seed = seed()});
    s.set_rate(5);
    s.load = {4 << 10, 64};
    uint16_t port = 0;
    double packets_on_path = 0;
    s.impair = [&](Flight& flight) {
      if (flight.from != 0) return;
      const uint16_t own = flight.packet().udp->source_port.get();
      if (port == 0) port = own;
      if (own != port) return;
      const bool is_large = flight.bytes.size() > 1514;
      packets_on_path += is_large ? 1 : 0;
      flight.delay += sick && is_late ? 1ms : 0ms;
      flight.lost = sick && !is_late && is_large;
    };
    s.run(50ms);
    packets_on_path = 0;
    const double writes = s.run(100ms);
    return std::pair{writes, packets_on_path};
  };
  const auto [healthy_writes, fair_share] = run(false);
  const auto [writes, share] = run(true);
  CHECK(writes > 0.95 * healthy_writes);
  CHECK(share < 0.03 * fair_share);
}

TEST_CASE("a device logs each symptom of a plane at most once a minute") {
  runtime::PlaneLog log;
  const wire::IpAddress peer = *wire::IpAddress::parse("2001:db8::2");
  const path::PlaneSymptom mtu{.kind = Kind::kMtu, .needed_mtu = 4228};
  const Instant now{1s};
  const std::string line = log.line_for(peer, 1, mtu, now).value_or("");
  CHECK(line.starts_with("plane 1 to 2001:db8::2 "));
  CHECK(mentions(line, "MTU of 4228"));
  CHECK_FALSE(log.line_for(peer, 1, mtu, now + 59s));
  CHECK(log.line_for(peer, 2, mtu, now));
  CHECK(log.line_for(peer, 1, {.kind = Kind::kSilent}, now));
  CHECK(log.line_for(peer, 1, mtu, now + 61s));
}
