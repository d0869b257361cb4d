// Two plain QPs post random mixes of writes, SENDs, READs and atomics to each other through a
// hostile link. Memory and completions must be those of a sequential model of RC.
#include <algorithm>

#include "property/hostile_link.hpp"
#include "property/rc_model.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

class MixedSchedule {
 public:
  explicit MixedSchedule(uint64_t schedule_seed) : random_(schedule_seed) {
    a_.connect(b_.node.address(), b_.qpn());
    b_.connect(a_.node.address(), a_.qpn(), is_one_way_ ? IBV_QPS_RTR : IBV_QPS_RTS);
    link_.attach(fabric_.planes, [](const Flight&) {});
  }

  void run() {
    const Instant start = bed_.now();
    while (!(forward_.finished() && backward_.finished()) && bed_.now() < start + 120s) {
      for (RcModel* model : {&forward_, &backward_}) {
        for (uint32_t burst = random_.below(20); burst > 0; --burst) model->post();
        for (uint32_t burst = late_receives_ ? random_.below(4) : 64; burst > 0; --burst)
          model->post_receive();
      }
      link_.perhaps_stall();
      watch(forward_.has_unposted() || backward_.has_unposted()
                ? Duration(random_.below(late_receives_ ? 300'000 : 30'000))
                : std::max<Duration>(100us, (bed_.now() - start) / 4));
    }
    watch(50ms);  // Delayed duplicates are still on their way.
    forward_.check_end();
    backward_.check_end();
  }

 private:
  // The two ends share all terms but their depths and their receive queues.
  Terms terms_with(transport::PostedReceives& shared) {
    Terms terms = common_;
    terms.read_depth = pick<uint8_t>(random_, {1, 2, 16});
    terms.responder_depth = pick<uint8_t>(random_, {1, 3, 16});
    terms.min_rnr_timer = pick<uint8_t>(random_, {1, 12, 18});
    if (random_.chance(0.3)) terms.shared_receives = &shared;
    return terms;
  }

  Terms common_terms() {
    Terms terms = plain_terms();
    terms.mtu = pick(random_, {IBV_MTU_256, IBV_MTU_256, IBV_MTU_1024, IBV_MTU_4096});
    terms.first_psn = random_.chance(0.5) ? 0xFFFFFF - random_.below(100) : random_.below(1 << 24);
    terms.memory = size_t{2} * RcModel::kArea;
    terms.cq_entries = 128;
    terms.timeout = pick<uint8_t>(random_, {1, 14, 18});
    return terms;
  }

  void watch(Duration time) {
    bed_.run_until(
        [this] {
          a_.poll();
          b_.poll();
          forward_.check_completions();
          backward_.check_completions();
          return false;
        },
        time);
  }

  Random random_;
  TestFabric fabric_ = random_fabric(random_);
  Terms common_ = common_terms();
  // A fault ends both QPs, so a schedule that has one has no requests the other way.
  bool has_fault_ = random_.chance(0.15);
  bool is_one_way_ = has_fault_ || random_.chance(0.3);
  bool late_receives_ = random_.chance(0.3);
  Testbed bed_{fabric_};
  transport::PostedReceives shared_of_a_{{64, 4}, End::kDomain};
  transport::PostedReceives shared_of_b_{{64, 4}, End::kDomain};
  End a_{bed_, 0, terms_with(shared_of_a_)};
  End b_{bed_, 1, terms_with(shared_of_b_)};
  RcModel forward_{a_, b_, random_, 1 + random_.below(40), has_fault_};
  RcModel backward_{b_, a_, random_, is_one_way_ ? 0 : 1 + random_.below(40), false};
  HostileLink link_{bed_, random_};
};

}  // namespace

TEST_CASE("mixes of all verbs over a hostile link give what a sequential RC gives", "[model]") {
  for_each_schedule(full_run() ? 100'000 : 1000, "[model]",
                    [](uint64_t schedule) { MixedSchedule(schedule).run(); });
}
