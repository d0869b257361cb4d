// The mapper on simulated fabrics, whose faults are known.
#include "mapper/diagnosis.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <vector>

#include "sim/simulation.hpp"
#include "support/catch.hpp"

using namespace mrc;

namespace {

using Condition = mapper::FabricFinding::Condition;
using FaultKind = fabric::Fault::Kind;

fabric::Fabric fabric_with(const std::string& keys) {
  return fabric::parse_fabric("[fabric]\n" + keys);
}

fabric::Fault fault_on(const fabric::Fabric& fabric, const std::string& name, FaultKind kind,
                       double loss = 0.01) {
  return {.target = name,
          .cables = fabric::cables_named(fabric.topology, name),
          .kind = kind,
          .value = loss};
}

control::Survey survey_of(const fabric::Fabric& fabric, const std::vector<fabric::Fault>& faults,
                          Duration duration, uint64_t seed = test::seed()) {
  sim::Scenario scenario = sim::mapping_scenario(fabric, faults, duration);
  scenario.seed = seed;
  sim::Simulation simulation(scenario);
  simulation.run();
  return simulation.survey();
}

std::string findings_in(const control::Survey& survey) {
  std::string text;
  for (const mapper::FabricFinding& finding : mapper::diagnose(survey)) {
    text += std::string(text.empty() ? "" : "; ") + to_string(finding.condition);
    for (const mapper::Part& part : finding.suspects) text += " " + part.name(survey.plan);
    for (const mapper::Part& part : finding.or_all_of) text += " +" + part.name(survey.plan);
  }
  return text;
}

Condition condition_of(const fabric::Fault& fault) {
  return fault.kind == FaultKind::kLoss   ? Condition::kLossy
         : fault.kind == FaultKind::kFlap ? Condition::kFlapping
                                          : Condition::kDead;
}

// A fabric with one to three faults, all from the same moment.
class DrawnFabric {
 public:
  explicit DrawnFabric(uint64_t seed) : seed_(seed), random_(seed) {
    const uint32_t per_t0 = 1 + random_.below(4);
    const uint32_t t1s = 2 + random_.below(9);
    const uint32_t t0s = 2 + random_.below(7);
    fabric_ =
        fabric_with(fmt::format("planes = {}\nradix = 16\nhosts_per_t0 = {}\nt1s = {}\nhosts = {}",
                                1 + random_.below(4), per_t0, t1s, per_t0 * t0s));
    onset_ = 10ms + Duration(random_.below(1'000'000));
    for (const auto& sighting : survey_of(fabric_, {}, 1ms).loop_results) {
      auto& names = loops_.emplace_back();
      for (const auto& part : mapper::parts_on(fabric_.topology, sighting))
        names.push_back(part.name(fabric_.topology));
    }
    for (const size_t count = 1 + random_.below(3); faults_.size() < count;) {
      faults_.push_back(draw_fault());
      if (!std::ranges::all_of(
              faults_, [&](const auto& fault) { return shows(fault, condition_of(fault)); }))
        faults_.pop_back();
    }
  }

  const std::vector<fabric::Fault>& faults() const { return faults_; }
  control::Survey survey_after(Duration time) const {
    return survey_of(fabric_, faults_, onset_ + time, seed_);
  }

  // What flaps starts by being out, and hides what is behind it until it is back.
  bool shows_at_once(const fabric::Fault& fault) const {
    return shows(fault, Condition::kFlapping);
  }

  bool is_named(const fabric::Fault& fault,
                const std::vector<mapper::FabricFinding>& findings) const {
    return std::ranges::any_of(findings, [&](const mapper::FabricFinding& finding) {
      return finding.condition == condition_of(fault) &&
             (has(finding.suspects, fault.target) || has(finding.or_all_of, fault.target));
    });
  }
  bool is_just(const mapper::FabricFinding& finding) const {
    const auto faulty_in = [&](const std::vector<mapper::Part>& parts) {
      return std::ranges::count_if(faults_,
                                   [&](const auto& fault) { return has(parts, fault.target); });
    };
    return faulty_in(finding.suspects) > 0 ||
           (!finding.or_all_of.empty() &&
            faulty_in(finding.or_all_of) == std::ssize(finding.or_all_of));
  }

 private:
  bool has(const std::vector<mapper::Part>& parts, const std::string& name) const {
    return std::ranges::any_of(
        parts, [&](const auto& part) { return part.name(fabric_.topology) == name; });
  }

  fabric::Fault draw_fault() {
    constexpr std::array kKinds{FaultKind::kDown, FaultKind::kSilent, FaultKind::kLoss,
                                FaultKind::kFlap};
    const size_t place = random_.below(4);
    size_t loop = 0;
    do {
      loop = random_.below(loops_.size());
    } while (loops_[loop].size() <= place);
    fabric::Fault fault = fault_on(fabric_, loops_[loop][place], kKinds[random_.below(4)]);
    fault.at = onset_;
    fault.period = (1 + random_.below(50)) * 1ms;
    return fault;
  }

  // No probe can show a fault whose every loop is dead for another reason, or has its trouble
  // twice.
  bool shows(const fabric::Fault& fault, Condition also_hiding) const {
    return std::ranges::any_of(loops_, [&](const std::vector<std::string>& names) {
      return std::ranges::count(names, fault.target) > 0 &&
             std::ranges::none_of(faults_, [&](const fabric::Fault& other) {
               return &other != &fault && std::ranges::count(names, other.target) > 0 &&
                      (condition_of(other) == Condition::kDead ||
                       condition_of(other) == also_hiding);
             });
    });
  }

  uint64_t seed_;
  Random random_;
  fabric::Fabric fabric_;
  Duration onset_{};
  std::vector<std::vector<std::string>> loops_;  // each one's parts
  std::vector<fabric::Fault> faults_;
};

}  // namespace

TEST_CASE("the mapper names the faults of drawn fabrics, and nothing else", "[huge]") {
  const unsigned fabrics = test::full_run() ? 200 : 20;
  size_t faults = 0;
  size_t named = 0;
  size_t dead = 0;
  size_t prompt = 0;
  size_t findings = 0;
  size_t unsure = 0;
  for (unsigned i = 0; i < fabrics; ++i) {
    const DrawnFabric drawn(mix(test::seed()) + i);
    const control::Survey early = drawn.survey_after(9ms);
    const control::Survey late = drawn.survey_after(1s);
    std::string truth;
    for (const fabric::Fault& fault : drawn.faults()) truth += fault.describe() + "; ";
    INFO("fabric " << i << ": " << truth << "\nearly: " << findings_in(early)
                   << "\nlate: " << findings_in(late));

    const auto found = mapper::diagnose(late);
    for (const fabric::Fault& fault : drawn.faults()) {
      ++faults;
      named += drawn.is_named(fault, found) ? 1 : 0;
      if (condition_of(fault) == Condition::kDead && drawn.shows_at_once(fault)) {
        CHECK(drawn.is_named(fault, mapper::diagnose(early)));
        ++prompt;
      }
      dead += condition_of(fault) == Condition::kDead ? 1 : 0;
    }
    for (const mapper::FabricFinding& finding : found) {
      CHECK(drawn.is_just(finding));
      ++findings;
      unsure += finding.suspects.size() > 1 ? 1 : 0;
    }
  }
  fmt::print(
      "The mapper named {} of {} faults on {} fabrics; {} of {} findings name several parts.\n",
      named, faults, fabrics, unsure, findings);
  fmt::print("It named {} of the {} dead ones within 9 ms.\n", prompt, dead);
  CHECK(prompt * 10 >= dead * 9);
  CHECK(named * 100 >= faults * 99);
  CHECK(unsure * 4 < findings);
}

TEST_CASE("the mapper tells each kind of part, and each condition, from the others") {
  const auto fabric = fabric_with("radix = 4\nhosts = 8");
  const auto condition =
      GENERATE(std::pair(FaultKind::kSilent, "dead "), std::pair(FaultKind::kFlap, "flapping "),
               std::pair(FaultKind::kLoss, "lossy "));
  const std::string word = condition.second;
  const auto found = [&](const char* name) {
    return findings_in(survey_of(fabric, {fault_on(fabric, name, condition.first, 0.3)}, 60ms));
  };
  CHECK(found("p0.h3") == word + "p0.h3-t0.1");
  CHECK(found("p0.t0.2-t1.1") == word + "p0.t0.2-t1.1");
  CHECK(found("p0.t1.1") == word + "p0.t1.1");
  CHECK(found("p0.t0.2") == word + "p0.t0.2 +p0.h4-t0.2 +p0.h5-t0.2");
}

TEST_CASE("two lossy uplinks are not taken for their T0") {
  const auto fabric = fabric_with("radix = 4\nhosts = 8");
  const std::vector faults{fault_on(fabric, "p0.t0.2-t1.0", FaultKind::kLoss, 0.05),
                           fault_on(fabric, "p0.t0.2-t1.1", FaultKind::kLoss, 0.05)};
  CHECK(findings_in(survey_of(fabric, faults, 200ms)) == "lossy p0.t0.2-t1.0; lossy p0.t0.2-t1.1");
}

TEST_CASE("one agent names both of two parts that it cannot tell apart") {
  const auto fabric = fabric_with("planes = 2\nradix = 4\nhosts = 8");
  CHECK(findings_in(survey_of(fabric, {}, 20ms)).empty());
  control::Survey survey = survey_of(fabric,
                                     {fault_on(fabric, "p0.t0.0", FaultKind::kDown),
                                      fault_on(fabric, "p1.t1.1", FaultKind::kLoss, 0.2)},
                                     60ms);
  std::erase_if(survey.loop_results, [](const auto& sighting) { return sighting.host != 1; });
  CHECK(findings_in(survey) == "dead p0.h1-t0.0 p0.t0.0; lossy p1.t0.0-t1.1 p1.t1.1");
}

TEST_CASE("the hosts of a T0 share out its T1s, two to each") {
  const path::Topology plan = fabric_with("radix = 128\nhosts = 128").topology;
  std::multiset<uint16_t> probed;
  for (uint32_t host = 0; host < plan.hosts_per_t0; ++host) {
    const auto loops = path::loops_of(plan, plan.location(host), false);
    CHECK(loops.size() == 9);
    for (const path::Loop& loop : loops) {
      if (loop.t1) probed.insert(*loop.t1);
    }
  }
  for (uint16_t t1 = 0; t1 < plan.clos.t1s; ++t1) CHECK(probed.count(t1) >= 2);
}
