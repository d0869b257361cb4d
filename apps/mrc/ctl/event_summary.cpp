#include "mrc/ctl/event_summary.hpp"

#include <algorithm>
#include <utility>

namespace mrc::cli {
namespace {

// An EV that has often failed takes a quarter of a second to prove itself, so the events of one
// repair can be that far apart.
constexpr Duration kQuietAfterBurst = 500ms;
// A flapping link never goes quiet, and must still be reported.
constexpr Duration kLongestBurst = 3s;

}  // namespace

void EvChange::add(const control::EventFollower::ReceivedEvent& heard) {
  time = std::min(time, heard.event.time);
  good = heard.event.good;
  evs.insert(heard.event.ev);
  processes.insert(heard.process);
  profiles.insert(heard.event.profile);
}

bool EventSummary::Burst::has_ended(Instant now) const {
  return now >= std::min(last + kQuietAfterBurst, first + kLongestBurst);
}

void EventSummary::add(const Heard& heard) {
  const control::EvEvent& event = heard.event;
  end_bursts(event.time);
  Burst& burst = bursts_.try_emplace(event.ev.plane, Burst{event.time, event.time}).first->second;
  burst.last = std::max(burst.last, event.time);
  Reports& reports = burst.reports[{heard.process, event.ev}];
  reports.latest = heard;
  if (!event.good && !reports.first_bad) reports.first_bad = heard;
}

std::vector<EvChange> EventSummary::take_changes(Instant now) {
  end_bursts(now);
  std::ranges::stable_sort(changes_, {}, &EvChange::time);
  return std::exchange(changes_, {});
}

void EventSummary::end_bursts(Instant now) {
  for (const auto& [plane, burst] : bursts_) {
    if (burst.has_ended(now)) sum_up(burst);
  }
  std::erase_if(bursts_, [&](const auto& entry) { return entry.second.has_ended(now); });
}

// An EV that failed and returned within the burst is in both changes.
void EventSummary::sum_up(const Burst& burst) {
  EvChange failed;
  EvChange returned;
  for (const auto& [subject, reports] : burst.reports) {
    // If an EV's first event is good, it was given up before anyone listened.
    bool& is_good = is_good_.try_emplace(subject, reports.first_bad.has_value()).first->second;
    if (is_good && reports.first_bad) {
      failed.add(*reports.first_bad);
      is_good = false;
    }
    if (!is_good && reports.latest.event.good) {
      returned.add(reports.latest);
      is_good = true;
    }
  }
  if (!failed.evs.empty()) changes_.push_back(std::move(failed));
  if (!returned.evs.empty()) changes_.push_back(std::move(returned));
}

}  // namespace mrc::cli
