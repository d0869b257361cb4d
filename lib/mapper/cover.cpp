#include "mapper/cover.hpp"

#include <algorithm>
#include <iterator>
#include <queue>
#include <utility>

namespace mrc::mapper {
namespace {

class Cover {
 public:
  Cover(std::span<const Loops> causes, std::span<const Verdict> loops)
      : causes_(causes), loops_(loops), picks_on_(loops.size()), plausible_on_(loops.size()) {}

  std::vector<Suspects> solve() {
    std::vector<size_t> picks;
    for (const size_t pick : pick_greedily()) {
      if (bad_loops(pick, 1).empty()) {
        count(pick, -1);  // Later picks explain all of this pick's loops.
      } else {
        picks.push_back(pick);
      }
    }
    std::vector<Suspects> found;
    for (const size_t pick : picks) {
      const Loops own = bad_loops(pick, 1);
      std::ranges::copy_if(
          plausible_on_[own.front()], std::back_inserter(found.emplace_back()),
          [&](size_t other) { return std::ranges::includes(causes_[other], own); });
    }
    return found;
  }

 private:
  // Returns the bad loops through `cause` on which exactly `picks` of the picked causes lie.
  Loops bad_loops(size_t cause, int picks) const {
    Loops found;
    std::ranges::copy_if(causes_[cause], std::back_inserter(found), [&](size_t loop) {
      return loops_[loop] == Verdict::kBad && picks_on_[loop] == picks;
    });
    return found;
  }

  // Adds `change` to the number of picked causes on each of the pick's loops.
  void count(size_t pick, int change) {
    for (const size_t loop : causes_[pick]) picks_on_[loop] += change;
  }

  // Keeps picking the cause with the highest worth, which is the number of bad loops through the
  // cause that no earlier pick explains. Worth only falls, so a queued value is checked when it
  // comes to the top.
  std::vector<size_t> pick_greedily() {
    std::priority_queue<std::pair<size_t, size_t>> by_worth;
    for (size_t cause = 0; cause < causes_.size(); ++cause) {
      if (std::ranges::any_of(causes_[cause],
                              [&](size_t loop) { return loops_[loop] == Verdict::kClean; }))
        continue;
      for (const size_t loop : causes_[cause]) plausible_on_[loop].push_back(cause);
      by_worth.emplace(bad_loops(cause, 0).size(), cause);
    }
    std::vector<size_t> picks;
    while (!by_worth.empty() && by_worth.top().first > 0) {
      const auto [was_worth, cause] = by_worth.top();
      by_worth.pop();
      if (const size_t worth = bad_loops(cause, 0).size(); worth < was_worth) {
        by_worth.emplace(worth, cause);
      } else {
        count(picks.emplace_back(cause), 1);
      }
    }
    return picks;
  }

  std::span<const Loops> causes_;
  std::span<const Verdict> loops_;
  // For each loop, these hold the number of picked causes on the loop, and the causes on the loop
  // that no clean loop has cleared.
  std::vector<int> picks_on_;
  std::vector<Suspects> plausible_on_;
};

}  // namespace

std::vector<Suspects> cover(std::span<const Loops> loops_of_cause,
                            std::span<const Verdict> verdict_of_loop) {
  return Cover(loops_of_cause, verdict_of_loop).solve();
}

}  // namespace mrc::mapper
