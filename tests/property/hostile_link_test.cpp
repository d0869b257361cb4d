// Two QPs write to each other through a link that does its worst, on one random schedule after
// another, while an Observer checks each direction after every poll. Every schedule leaves a path
// that works, so unless it sabotages a QP, every write must also complete.
#include "property/hostile_link.hpp"

#include <algorithm>
#include <utility>

#include "property/observer.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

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
    link_.attach(fabric_.planes, [this](const Flight& flight) {
      forward_.check_frame(flight);
      backward_.check_frame(flight);
    });
    for (End* end : {&a_, &b_}) {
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
    link_.perhaps_stall();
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
  HostileLink link_{bed_, random_};
  bool late_receives_ = terms_.ordering == transport::Ordering::kRc && random_.chance(0.3);
  int receives_ = 0;
  Sabotage sabotage_ =
      random_.chance(0.2) ? static_cast<Sabotage>(1 + random_.below(3)) : Sabotage::kNone;
};

}  // namespace

TEST_CASE("the invariants hold on every schedule of a hostile link", "[property]") {
  for_each_schedule(full_run() ? 30000 : 500, "[property]",
                    [](uint64_t schedule) { Schedule(schedule).run(); });
}

// In this schedule the two prompt planes lose every large frame, the other three are avoided for
// their delay, and NACKs keep the resends too few for the losses to tell.
TEST_CASE("a QP that is stuck on its prompt planes resends on the late ones") {
  REQUIRE_NOTHROW(Schedule(mix(1) + 18215).run());
}
