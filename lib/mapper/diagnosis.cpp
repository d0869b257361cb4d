#include "mapper/diagnosis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "mapper/cover.hpp"
#include "mapper/loss_fit.hpp"

namespace mrc::mapper {
namespace {

using Condition = FabricFinding::Condition;
using path::LoopTally;

// A switch that is seen through at most this many links may be mistaken for those links.
constexpr size_t kFewLinks = 3;
// Chance alone reaches this value in one loop of 100,000.
constexpr double kChiSquareOfFlapping = 20;

// A loop is dead if it has been silent for some rounds, and for far longer than ever before. The
// hosts do not probe in step, so a loop that is up to two rounds short of that limit clears no
// suspect.
Verdict as_dead(const LoopTally& tally) {
  const uint64_t enough = std::max<uint64_t>(3, 4 * uint64_t{tally.longest_outage} + 1);
  return tally.outage >= enough       ? Verdict::kBad
         : tally.outage + 2 >= enough ? Verdict::kUnsure
                                      : Verdict::kClean;
}

double intact_pairs(const LoopTally& tally) {
  return tally.pairs - tally.lost_one - tally.lost_both;
}

// A loop is flapping if it has lost more whole pairs, in outages that ended, than its random loss
// accounts for.
Verdict as_flapping(const LoopTally& tally) {
  const double by_chance = static_cast<double>(tally.lost_one) * tally.lost_one /
                           (4 * std::max(intact_pairs(tally), 1.0));
  const double lost_both = tally.lost_both - tally.outage;
  if (lost_both < 2 + 2 * by_chance) return Verdict::kClean;
  // Under heavy loss `by_chance` is itself a rough estimate, so the losses of a pair's two probes
  // must be correlated too.
  const double correlation =
      4 * intact_pairs(tally) * (lost_both - by_chance) /
      ((2 * lost_both + tally.lost_one) * (2 * intact_pairs(tally) + tally.lost_one));
  const bool is_sure = lost_both >= 6 + 3 * by_chance &&
                       tally.pairs * correlation * correlation >= kChiSquareOfFlapping;
  return is_sure ? Verdict::kBad : Verdict::kUnsure;
}

// Estimates random loss from the pairs of which at least one probe came back, because outages do
// not affect those. The loss is expressed as the logarithm of the share that survives, so that the
// losses along a loop add up.
LoopLosses random_losses(const LoopTally& tally) {
  const double probes = 2 * intact_pairs(tally) + 1;
  return {probes, probes * std::log1p(tally.lost_one / probes)};
}

class PlaneDiagnosis {
 public:
  PlaneDiagnosis(const control::Survey& survey, path::Plane plane) : plan_(survey.plan) {
    std::map<Part, Loops> by_part;
    for (const control::Survey::LoopResult& result : survey.loop_results) {
      if (result.loop.plane != plane || result.tally.pairs == 0) continue;
      for (const Part& part : parts_on(plan_, result)) by_part[part].push_back(loops_.size());
      loops_.push_back(result);
    }
    for (auto& [part, loops] : by_part) {
      parts_.push_back(part);
      loops_through_.push_back(std::move(loops));
    }
    is_dead_.resize(loops_.size());
  }

  void add_to(std::vector<FabricFinding>& findings) {
    for (const Suspects& suspects : cover(loops_through_, verdicts(as_dead))) {
      findings.push_back(finding(Condition::kDead, suspects, 1));
    }
    for (size_t loop = 0; loop < loops_.size(); ++loop)
      is_dead_[loop] = as_dead(loops_[loop].tally) == Verdict::kBad;
    for (const Suspects& suspects : cover(loops_through_, verdicts(as_flapping))) {
      findings.push_back(finding(Condition::kFlapping, suspects, share_vanished(suspects[0])));
    }
    for (const auto& [suspects, rate] : fit_losses(crossings(), losses())) {
      findings.push_back(finding(Condition::kLossy, suspects, -std::expm1(-rate)));
    }
  }

 private:
  std::vector<Verdict> verdicts(Verdict (*judge)(const LoopTally&)) const {
    std::vector<Verdict> all(loops_.size(), Verdict::kUnsure);
    for (size_t loop = 0; loop < loops_.size(); ++loop) {
      if (!is_dead_[loop]) all[loop] = judge(loops_[loop].tally);
    }
    return all;
  }

  std::vector<LoopLosses> losses() const {
    std::vector<LoopLosses> all(loops_.size());
    for (size_t loop = 0; loop < loops_.size(); ++loop) {
      if (!is_dead_[loop]) all[loop] = random_losses(loops_[loop].tally);
    }
    return all;
  }

  // A probe that goes on to a T1 passes its T0 twice.
  std::vector<std::vector<Crossing>> crossings() const {
    std::vector<std::vector<Crossing>> all(parts_.size());
    for (size_t part = 0; part < parts_.size(); ++part) {
      const bool is_t0 = !parts_[part].uplink && parts_[part].node.tier == path::Tier::kT0;
      for (const size_t loop : loops_through_[part])
        all[part].push_back({loop, is_t0 && loops_[loop].loop.t1 ? 2.0 : 1.0});
    }
    return all;
  }

  // Returns the least share of wholly lost pairs among the part's loops. The loops that lose more
  // may cross a second fault.
  double share_vanished(size_t part) const {
    double least = 1;
    for (const size_t loop : loops_through_[part]) {
      const LoopTally& tally = loops_[loop].tally;
      least = std::min(least, static_cast<double>(tally.lost_both) / tally.pairs);
    }
    return least;
  }

  // Returns the links that lead up to a switch, and through which probes can see the switch's
  // fault.
  std::vector<Part> links_to(size_t part) const {
    std::set<Part> links;
    for (const size_t loop : loops_through_[part]) {
      const auto way = parts_on(plan_, loops_[loop]);
      if (!is_dead_[loop]) links.insert(*(std::ranges::find(way, parts_[part]) - 1));
    }
    return {links.begin(), links.end()};
  }

  FabricFinding finding(Condition condition, const Suspects& suspects, double loss) const {
    FabricFinding made{.condition = condition, .loss = loss};
    for (const size_t part : suspects) made.suspects.push_back(parts_[part]);
    if (!made.suspects[0].uplink) {
      if (auto links = links_to(suspects[0]); links.size() <= kFewLinks)
        made.or_all_of = std::move(links);
    }
    return made;
  }

  const path::Topology& plan_;
  std::vector<control::Survey::LoopResult> loops_;
  std::vector<Part> parts_;
  std::vector<Loops> loops_through_;
  std::vector<bool> is_dead_;  // A loop that was found dead gives no evidence of other faults.
};

}  // namespace

const char* to_string(Condition condition) {
  constexpr std::array kNames{"dead", "flapping", "lossy"};
  return kNames.at(static_cast<size_t>(condition));
}

std::vector<FabricFinding> diagnose(const control::Survey& survey) {
  std::vector<FabricFinding> findings;
  for (path::Plane plane = 0; plane < survey.plan.planes; ++plane)
    PlaneDiagnosis(survey, plane).add_to(findings);
  std::ranges::stable_sort(findings, {}, &FabricFinding::condition);
  return findings;
}

}  // namespace mrc::mapper
