// mrc ctl events: reports when QPs give up EVs or take them back.
#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "common/output.hpp"
#include "common/stop_signal.hpp"
#include "control/client/controller.hpp"
#include "control/server/status.hpp"
#include "mrc/ctl/ctl.hpp"
#include "mrc/ctl/event_summary.hpp"
#include "mrc/shared/terminal.hpp"

namespace mrc::cli {
namespace {

std::string time_of_day(Instant time) {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch() -
                           (std::chrono::steady_clock::now() - time);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(since_epoch / 1s), since_epoch / 1ms % 1000);
}

const char* ev_state_name(bool good) { return good ? "good" : "assumed_bad"; }

void print_event_as_json(const control::EventFollower::ReceivedEvent& heard,
                         const control::Target& target) {
  const control::EvEvent& event = heard.event;
  fmt::print("{}\n", control::text_of({{"time", time_of_day(event.time)},
                                       {"pid", heard.process},
                                       {"profile", control::id_or_null(event.profile)},
                                       {"ev", event.ev.to_string()},
                                       {"via", control::switches_above(target.config, event.ev)},
                                       {"state", ev_state_name(event.good)}}));
}

void print_change(const EvChange& change, const control::Target& target) {
  std::set<std::string> switches;
  for (const path::EvName& ev : change.evs)
    switches.insert(control::switches_above(target.config, ev));
  switches.erase("");
  const path::EvName& first = *change.evs.begin();
  std::string what = change.evs.size() == 1
                         ? first.to_string()
                         : fmt::format("{} EVs of plane p{}", change.evs.size(), first.plane);
  if (!switches.empty()) what += " via " + first_few({switches.begin(), switches.end()});
  if (const auto& profile = *change.profiles.begin(); profile && change.profiles.size() == 1)
    what += fmt::format(" in profile {}", *profile);
  fmt::print("{}  pid {}  {}  {}\n", time_of_day(change.time), fmt::join(change.processes, ","),
             what, ev_state_name(change.good));
}

}  // namespace

int follow_events(const EventOptions& options) {
  const auto target = control::Target::current();
  catch_stop_signals();
  const Instant end =
      options.duration ? std::chrono::steady_clock::now() + *options.duration : kNever;
  control::EventFollower follower(target);
  EventSummary summary;
  fmt::print(stderr, "Following the EVs of {}\n", target.name());
  for (bool is_last = false; !is_last;) {
    // The clock is read first, so that a pause of this process does not end a burst whose events
    // are still waiting in the socket.
    const Instant now = std::chrono::steady_clock::now();
    is_last = asked_to_stop() || now >= end;
    for (const auto& heard : follower.listen()) {
      if (options.json) {
        print_event_as_json(heard, target);
      } else if (options.each_ev) {
        EvChange alone;
        alone.add(heard);
        print_change(alone, target);
      } else {
        summary.add(heard);
      }
    }
    for (const EvChange& change : summary.take_changes(is_last ? kNever : now))
      print_change(change, target);
    flush_output();
  }
  return 0;
}

}  // namespace mrc::cli
