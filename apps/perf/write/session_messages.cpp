// The members of Session that exchange JSON with the peer. They are apart from session.cpp, which
// the timed loops call, so that the JSON library is not compiled at full optimisation.
#include <nlohmann/json.hpp>

#include "perf/write/session.hpp"

namespace mrc::perf {

void Session::barrier() { control_.exchange("ready", nullptr); }

void Session::send_figures(const Figures& figures) { control_.send("figures", figures); }

Figures Session::receive_figures() { return control_.receive("figures").get<Figures>(); }

Counters Session::exchange_totals() {
  Counters totals = endpoint_.counters() - baseline_;
  totals["bytes_verified"] = bytes_verified_;
  for (const auto& [name, value] : control_.exchange("totals", totals).get<Counters>())
    totals[name] += value;
  return totals;
}

std::vector<Interval> Session::exchange_series() {
  std::vector<std::vector<Sample>> timelines{timeline_.samples()};
  if (!own_.wants_timeline && !peer_.wants_timeline) return {};
  if (peer_.revision > 0) {
    constexpr double kLongestRunSeconds = 1e10;
    const auto& theirs = timelines.emplace_back(
        control_.exchange("timeline", timeline_.samples()).get<std::vector<Sample>>());
    if (theirs.empty() || theirs.size() > Timeline::kMostSamples ||
        theirs.back()[kSeconds] > kLongestRunSeconds)
      control_.refuse_stranger();
  } else if (options_.receives()) {
    return {};
  }
  return series_of(timelines, endpoint_.info().planes);
}

}  // namespace mrc::perf
