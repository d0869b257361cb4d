#include "mapper/loss_fit.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <utility>

namespace mrc::mapper {
namespace {

// A healthy loop may lose this share of its probes.
constexpr double kBackground = 1e-4;
// These thresholds are natural logarithms of likelihood ratios. Chance alone reaches
// kEvidenceToName once in ten million tries.
constexpr double kEvidenceToName = 14;
constexpr double kEvidenceToClear = 7;
constexpr size_t kTriedPerStep = 8;
constexpr size_t kMostSteps = 128;
constexpr int kRefinements = 60;

using Rates = std::map<size_t, double>;  // The key is a cause's index.

struct Fit {
  Rates rates;
  double evidence = 0;  // This is the log-likelihood ratio against a fabric with no fault.

  double worth() const { return evidence - kEvidenceToName * static_cast<double>(rates.size()); }
};

class LossFitter {
 public:
  LossFitter(std::span<const std::vector<Crossing>> causes, std::span<const LoopLosses> loops)
      : causes_(causes), loops_(loops), expected_(loops.size(), kBackground) {}

  std::vector<LossyCause> solve() {
    Fit best = grown({}, std::vector<bool>(causes_.size()));
    // Adding one cause at a time cannot replace a switch by the two lossy links that were mistaken
    // for it, so the fit is also tried without each cause.
    for (const auto& [cause, rate] : Rates(best.rates)) {
      if (!best.rates.contains(cause)) continue;
      Fit other = grown(refit(without(best.rates, cause)), doubted_with(cause, rate));
      const auto more = std::max<ptrdiff_t>(std::ssize(other.rates) - std::ssize(best.rates), 1);
      if (other.evidence > best.evidence + kEvidenceToClear * static_cast<double>(more))
        best = std::move(other);
    }
    std::vector<LossyCause> found;
    for (const auto& [cause, rate] : best.rates) found.push_back({rivals_of(cause, best), rate});
    return found;
  }

 private:
  // Keeps adding the cause that improves the fit most, until no cause improves it.
  Fit grown(Fit best, const std::vector<bool>& barred) {
    for (size_t step = 0; step < kMostSteps; ++step) {
      Fit next = best;
      for (const size_t cause : most_promising(best.rates, barred)) {
        Fit tried = pruned(refit(with(best.rates, cause)), cause);
        if (tried.worth() > next.worth() + 0.1) next = std::move(tried);
      }
      if (next.rates == best.rates) break;
      best = std::move(next);
    }
    return best;
  }

  // Returns, for each cause, whether it lies on a loop that loses far less than `cause` at `rate`
  // would predict.
  std::vector<bool> doubted_with(size_t cause, double rate) const {
    std::vector<bool> too_clean(loops_.size());
    for (const auto& [loop, times] : causes_[cause])
      too_clean[loop] = 4 * loops_[loop].lost < loops_[loop].probes * times * rate;
    std::vector<bool> doubted(causes_.size());
    for (size_t other = 0; other < causes_.size(); ++other) {
      doubted[other] = std::ranges::any_of(causes_[other], [&](const Crossing& crossing) -> bool {
        return too_clean[crossing.loop];
      });
    }
    return doubted;
  }

  static Rates with(Rates rates, size_t cause) {
    rates[cause] = 0.01;
    return rates;
  }
  static Rates without(Rates rates, size_t cause) {
    rates.erase(cause);
    return rates;
  }

  // Adds `rate` to the expected loss of the cause's loops, and returns the change in evidence.
  double add_rate(size_t cause, double rate) {
    double evidence = 0;
    for (const auto& [loop, times] : causes_[cause]) {
      const double before = std::exchange(expected_[loop], expected_[loop] + times * rate);
      if (loops_[loop].lost > 0) evidence += loops_[loop].lost * std::log(expected_[loop] / before);
      evidence -= loops_[loop].probes * times * rate;
    }
    return evidence;
  }

  // Returns the cause's likeliest rate while all other rates stay fixed, by Newton's method from
  // below.
  double best_rate(size_t cause) const {
    double rate = 0;
    for (int i = 0; i < kRefinements; ++i) {
      double slope = 0;
      double bend = 0;
      for (const auto& [loop, times] : causes_[cause]) {
        const double share = times / (expected_[loop] + times * rate);
        slope += loops_[loop].lost * share - loops_[loop].probes * times;
        bend += loops_[loop].lost * share * share;
      }
      if (slope <= 1e-4 * bend * (rate + kBackground)) break;
      rate += slope / bend;
    }
    return rate;
  }

  // Returns the likeliest rates for the causes in `rates`, by refining each rate in turn.
  Fit refit(Rates rates) {
    Fit fit{std::move(rates)};
    for (const auto& [cause, rate] : fit.rates) fit.evidence += add_rate(cause, rate);
    for (int i = 0; i < kRefinements; ++i) {
      const double before = fit.evidence;
      for (auto& [cause, rate] : fit.rates) {
        fit.evidence += add_rate(cause, -rate);
        rate = best_rate(cause);
        fit.evidence += add_rate(cause, rate);
      }
      if (fit.evidence - before < 0.01) break;
    }
    for (const auto& [cause, rate] : fit.rates) add_rate(cause, -rate);
    return fit;
  }

  // Whether some loop passes through both causes.
  bool overlap(size_t a, size_t b) const {
    if (causes_[a].size() > causes_[b].size()) std::swap(a, b);
    return std::ranges::any_of(causes_[a], [&](const Crossing& crossing) {
      return std::ranges::binary_search(causes_[b], crossing.loop, {}, &Crossing::loop);
    });
  }

  // Returns the fit without the causes that `newcomer` has made unnecessary.
  Fit pruned(Fit fit, size_t newcomer) {
    for (const auto& [cause, rate] : Rates(fit.rates)) {
      if (cause == newcomer || !overlap(cause, newcomer)) continue;
      if (Fit less = refit(without(fit.rates, cause)); less.worth() > fit.worth())
        fit = std::move(less);
    }
    return fit;
  }

  // Returns the few causes, not barred and not yet in `rates`, that would add the most evidence.
  std::vector<size_t> most_promising(const Rates& rates, const std::vector<bool>& barred) {
    for (const auto& [cause, rate] : rates) add_rate(cause, rate);
    std::multimap<double, size_t, std::greater<>> by_evidence;
    for (size_t cause = 0; cause < causes_.size(); ++cause) {
      const double rate = barred[cause] || rates.contains(cause) ? 0 : best_rate(cause);
      if (rate == 0) continue;
      by_evidence.emplace(add_rate(cause, rate), cause);
      add_rate(cause, -rate);
    }
    for (const auto& [cause, rate] : rates) add_rate(cause, -rate);
    std::vector<size_t> causes;
    for (const auto& [evidence, cause] : by_evidence) {
      if (evidence > 1 && causes.size() < kTriedPerStep) causes.push_back(cause);
    }
    return causes;
  }

  // Returns `cause`, and the causes that could replace it in the fit with little loss of evidence.
  Suspects rivals_of(size_t cause, const Fit& fit) {
    Suspects suspects;
    for (size_t other = 0; other < causes_.size(); ++other) {
      if (other == cause || (!fit.rates.contains(other) && overlap(cause, other) &&
                             refit(with(without(fit.rates, cause), other)).evidence >
                                 fit.evidence - kEvidenceToClear)) {
        suspects.push_back(other);
      }
    }
    return suspects;
  }

  std::span<const std::vector<Crossing>> causes_;
  std::span<const LoopLosses> loops_;
  std::vector<double> expected_;  // This holds each loop's expected rate of loss.
};

}  // namespace

std::vector<LossyCause> fit_losses(std::span<const std::vector<Crossing>> causes,
                                   std::span<const LoopLosses> loops) {
  return LossFitter(causes, loops).solve();
}

}  // namespace mrc::mapper
