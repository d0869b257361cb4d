// Condenses EV events into one change for each outage and one for each recovery. When a cable
// fails, every QP reports every EV (entropy value, which selects a path) that crosses the cable,
// so one fault makes a burst of up to thousands of events. The summary gathers a plane's events
// until the burst ends, and then reports what has changed. It reads no clock.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "control/client/controller.hpp"

namespace mrc::cli {

// EVs of one plane that have been given up, or taken back, at about the same time.
struct EvChange {
  // This is the time of the first of the events.
  Instant time = kNever;
  bool good = false;
  std::set<path::EvName> evs;
  std::set<pid_t> processes;
  // An empty id stands for the EVs of the config file.
  std::set<std::optional<uint64_t>> profiles;

  void add(const control::EventFollower::ReceivedEvent& heard);
};

class EventSummary {
 public:
  void add(const control::EventFollower::ReceivedEvent& heard);
  // Returns the changes of the bursts that have ended by `now`, oldest first. kNever ends them all.
  std::vector<EvChange> take_changes(Instant now);

 private:
  using Heard = control::EventFollower::ReceivedEvent;
  // Each process judges an EV for itself, and the latest report of any of its QPs counts.
  using Subject = std::pair<pid_t, path::EvName>;
  struct Reports {
    std::optional<Heard> first_bad;
    Heard latest;
  };
  struct Burst {
    Instant first;
    Instant last;
    std::map<Subject, Reports> reports;

    bool has_ended(Instant now) const;
  };

  void end_bursts(Instant now);
  void sum_up(const Burst& burst);

  std::map<path::Plane, Burst> bursts_;
  // This holds the state that was last reported. It lacks the EVs that have had no event yet.
  std::map<Subject, bool> is_good_;
  std::vector<EvChange> changes_;
};

}  // namespace mrc::cli
