// Two QPs write to each other through a link that does its worst, on one random schedule after
// another, while an Observer checks each direction after every poll. Every schedule leaves a path
// that works, so unless it sabotages a QP, every write must also complete.
#include <algorithm>
#include <array>
#include <utility>

#include "base/environment.hpp"
#include "property/observer.hpp"
#include "support/catch.hpp"
#include "support/stream.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

template <typename T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.below(choices.size())];
}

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

Terms random_terms(Random& random) {
  Terms terms;
  terms.ordering = random.chance(0.6) ? transport::Ordering::kRc : transport::Ordering::kMrc;
  terms.mtu = pick(random, {IBV_MTU_256, IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_4096});
  terms.first_psn = random.chance(0.5) ? 0xFFFFFF - random.below(200) : random.below(1 << 24);
  terms.memory = Observer::kMemorySize;
  if (random.chance(0.2)) terms.access |= IBV_ACCESS_RELAXED_ORDERING;
  terms.timeout = pick<uint8_t>(random, {1, 14, 18});
  const auto mpr = pick<uint8_t>(random, {1, 2, 32});
  const auto immediates = pick<uint16_t>(random, {1, 4, 32});
  terms.mrc = {.mpr = {mpr, mpr}, .wimm = {immediates, immediates}};
  terms.mrc_mask = MRC_QP_MPR | MRC_QP_MPR_DEST | MRC_QP_MAX_WIMM | MRC_QP_MAX_WIMM_DEST;
  return terms;
}

// Returns a link that may be slow or late, have a shallow queue, or lose large frames.
TestLink random_link(Random& random, bool may_lose_all_large_frames) {
  TestLink link{.gbps = pick(random, {100.0, 100.0, 1.0, 0.01}),
                .queue = pick<size_t>(random, {1, 4, 64, SIZE_MAX}),
                .delay = pick<Duration>(random, {0ms, 0ms, 0ms, 1ms, 20ms})};
  if (may_lose_all_large_frames) link.largest_frame = pick<size_t>(random, {SIZE_MAX, 300, 1514});
  return link;
}

class Schedule {
 public:
  explicit Schedule(uint64_t schedule_seed)
      : random_(schedule_seed),
        fabric_(random_fabric(random_)),
        terms_(random_terms(random_)),
        bed_(fabric_),
        a_(bed_, 0, terms_),
        b_(bed_, 1, terms_),
        forward_(a_, b_, random_),
        backward_(b_, a_, random_) {
    a_.connect(b_.node.address(), b_.qpn());
    b_.connect(a_.node.address(), a_.qpn());
    // At least one plane carries frames of every size both ways, so the QPs must not fail.
    const uint32_t working_plane = random_.below(fabric_.planes);
    for (size_t link = 0; has_links_ && link < links_.size(); ++link)
      links_[link] = random_link(random_, link / 2 != working_plane);
    bed_.tamper = [this](Flight& flight) { tamper(flight); };
    for (End* end : {&a_, &b_}) {
      for (auto& port : end->node.ports) {
        port->burst = pick<size_t>(random_, {1, 1, 16});
        port->ring_full = [this] { return random_.chance(congestion_); };
      }
      if (!late_receives_) end->post_receives(128);
    }
  }

  void run() {
    const Instant end = bed_.now() + 60s;
    while (!(forward_.finished() && (backward_.finished() || !b_.qp)) && bed_.now() < end) {
      act();
      const bool only_waiting = !forward_.can_post() && !(backward_.can_post() && b_.qp);
      watch(only_waiting ? std::max<Duration>(100us, (bed_.now() - start_) / 4)
                         : Duration(random_.below(30'000)));
    }
    watch(50ms);  // Delayed duplicates are still on their way.
    forward_.check_end();
    if (b_.qp) backward_.check_end();
  }

 private:
  enum class Sabotage : uint8_t { kNone, kWrongKey, kDeregister, kDestroy };

  void watch(Duration time) {
    const auto check = [this](void (Observer::*what)()) {
      a_.poll();
      b_.poll();
      (forward_.*what)();
      (backward_.*what)();
      return false;
    };
    check(&Observer::check_calls);
    bed_.run_until([&] { return check(&Observer::check_poll); }, time);
  }

  void act() {
    const bool strike = sabotage_ != Sabotage::kNone && random_.chance(0.1);
    const Sabotage now = strike ? std::exchange(sabotage_, Sabotage::kNone) : Sabotage::kNone;
    if (strike) backward_.allow_failure();
    if (now == Sabotage::kDestroy) b_.qp.reset();
    if (now == Sabotage::kDeregister) {
      const auto nothing = transport::MemoryRegion::Extent{End::kDomain, nullptr, 0, 0, 0};
      b_.region.emplace(b_.node.memory, nothing);
    }
    if (now == Sabotage::kDestroy || now == Sabotage::kDeregister) forward_.freeze();

    for (uint32_t burst = random_.below(40); burst > 0; --burst) {
      if (forward_.can_post()) forward_.post(now == Sabotage::kWrongKey && burst == 1);
      if (backward_.can_post() && b_.qp && random_.chance(0.5)) backward_.post();
    }
    for (int i = 0; late_receives_ && i < 8 && receives_ < 128; ++i, ++receives_) {
      backward_.post_receive();
      if (b_.qp) forward_.post_receive();
    }
    if (random_.chance(0.05)) {
      bed_.node(static_cast<int>(random_.below(2))).stalled_until =
          bed_.now() + Duration(random_.below(3'000'000));
    }
  }

  void tamper(Flight& flight) {
    const bool is_write = wire::is_write(flight.opcode());
    flight.delay += Duration(random_.below(jitter_)) + (flight.plane == 0 ? skew_ : 0us);
    flight.lost =
        random_.chance(loss_) || (flight.plane == dead_plane_ && bed_.now() < start_ + outage_);
    flight.lost |= flight.bytes.size() > 300 && random_.chance(loss_of_large_frames_);
    if (has_links_) links_.at(2 * flight.plane + flight.from).carry(flight, bed_.now(), random_);
    forward_.check_frame(flight);
    backward_.check_frame(flight);
    if (!flight.lost && random_.chance(duplication_)) {
      Flight twin = flight;
      twin.delay += Duration(random_.below(pick(random_, {1000, 100'000, 20'000'000})));
      bed_.launch(twin);
    }
    if (random_.chance(congestion_)) {
      const bool trim = is_write && random_.chance(0.5);
      flight.set_traffic_class(
          wire::TrafficClass::of(trim ? wire::Dialect().dscp_trimmed : 0, wire::Ecn::kCongested));
      if (trim) flight.bytes.resize(std::min<size_t>(flight.bytes.size(), 160));
    } else if (random_.chance(corruption_)) {
      corrupt(flight);
    }
  }

  // Flips any bit behind the DSCP. A damaged DSCP could mark the packet as trimmed; a trimmed
  // packet has no iCRC, so only the Ethernet FCS would reveal the damage.
  void corrupt(Flight& flight) {
    flight.bytes[16 + random_.below(flight.bytes.size() - 16)] ^= 1U << random_.below(8);
  }

  Random random_;
  TestFabric fabric_;
  Terms terms_;
  Testbed bed_;
  End a_;
  End b_;
  Observer forward_;
  Observer backward_;
  Instant start_ = bed_.now();
  double loss_ = pick(random_, {0.0, 0.01, 0.1, 0.3});
  double loss_of_large_frames_ = pick(random_, {0.0, 0.0, 0.0, 0.3});
  bool has_links_ = random_.chance(0.4);
  // A plane's two directions are neighbours here.
  std::array<TestLink, size_t{2} * path::kMaxPlanes> links_;
  double duplication_ = pick(random_, {0.0, 0.05, 0.5});
  double corruption_ = pick(random_, {0.0, 0.05});
  double congestion_ = pick(random_, {0.0, 0.0, 0.1});
  uint32_t jitter_ = pick(random_, {1, 20'000, 500'000});
  Duration skew_ = pick<Duration>(random_, {0us, 100us});
  uint32_t dead_plane_ = random_.below(path::kMaxPlanes);
  Duration outage_ = pick<Duration>(random_, {0ms, 1ms, 100ms});
  bool late_receives_ = terms_.ordering == transport::Ordering::kRc && random_.chance(0.3);
  int receives_ = 0;
  Sabotage sabotage_ =
      random_.chance(0.2) ? static_cast<Sabotage>(1 + random_.below(3)) : Sabotage::kNone;
};

}  // namespace

TEST_CASE("the invariants hold on every schedule of a hostile link", "[property]") {
  const uint64_t usual = full_run() ? 30000 : 500;
  const uint64_t schedules =
      std::stoull(environment("MRC_TEST_SCHEDULES").value_or(std::to_string(usual)));
  const uint64_t first = std::stoull(environment("MRC_TEST_FIRST_SCHEDULE").value_or("0"));
  REQUIRE(schedules > 0);
  for (uint64_t number = first; number < first + schedules; ++number) {
    INFO(
        fmt::format("replay with: MRC_TEST_SEED={} MRC_TEST_FIRST_SCHEDULE={} "
                    "MRC_TEST_SCHEDULES=1 build/tests/unit_tests '[property]'",
                    seed(), number));
    // The seed is hashed first, so that neighbouring seeds share no schedules.
    REQUIRE_NOTHROW(Schedule(mix(seed()) + number).run());
  }
}

// In this schedule the two prompt planes lose every large frame, the other three are avoided for
// their delay, and NACKs keep the resends too few for the losses to tell.
TEST_CASE("a QP that is stuck on its prompt planes resends on the late ones") {
  REQUIRE_NOTHROW(Schedule(mix(1) + 18215).run());
}
