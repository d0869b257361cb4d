// mrc ctl deny, allow, port and events: these keep traffic off paths, take ports out of service,
// and report when a QP gives up an EV or takes it back.
#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/units.hpp"
#include "common/printable.hpp"
#include "common/stop_signal.hpp"
#include "control/client/controller.hpp"
#include "control/model/policy.hpp"
#include "control/server/status.hpp"
#include "mrc/ctl/ctl.hpp"

namespace mrc::cli {
namespace {

void keep_a_plane(const control::State& state, const control::Target& target, bool force) {
  if (force || leaves_a_plane(state, target.config)) return;
  throw Error(
      EINVAL,
      "this change would leave this node no plane, so nothing is changed; --force does it anyway");
}

void print_event(const control::EventFollower::ReceivedEvent& heard, const control::Target& target,
                 bool json) {
  const control::EvEvent& event = heard.event;
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch() -
                           (std::chrono::steady_clock::now() - event.time);
  const std::string time =
      fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(since_epoch / 1s), since_epoch / 1ms % 1000);
  const std::string via = control::switches_above(target.config, event.ev);
  const char* state = event.good ? "good" : "assumed_bad";
  if (json) {
    fmt::print("{}\n", control::text_of({{"time", time},
                                         {"pid", heard.process},
                                         {"profile", control::id_or_null(event.profile)},
                                         {"ev", event.ev.to_string()},
                                         {"via", via},
                                         {"state", state}}));
  } else {
    fmt::print("{}  pid {}  {}{}{}  {}\n", time, heard.process, event.ev.to_string(),
               via.empty() ? "" : " via " + via,
               event.profile ? fmt::format(" in profile {}", *event.profile) : "", state);
  }
  std::fflush(stdout);
}

}  // namespace

int deny(const std::vector<std::string>& names, bool force) {
  const auto target = control::Target::current();
  std::string done;
  change_state(target, [&](control::State& state) {
    for (const std::string& name : names)
      done += set_denied(state, target, name, true) + " is denied\n";
    keep_a_plane(state, target, force);
  });
  fmt::print("{}", done);
  return 0;
}

int allow(const std::vector<std::string>& names, bool all) {
  if (names.empty() && !all) throw Error(EINVAL, "name what to allow, or give --all");
  const auto target = control::Target::current();
  std::string done;
  change_state(target, [&](control::State& state) {
    for (const std::string& name :
         all ? std::vector(state.denied.begin(), state.denied.end()) : names) {
      size_t lifted = state.denied.size();
      const std::string stored = set_denied(state, target, name, false);
      lifted -= state.denied.size();
      if (const auto ev = path::EvName::parse(stored)) {
        for (auto& [id, profile] : state.ev_profiles) lifted += profile.denied.erase(*ev);
      }
      done += printable(stored) + (lifted > 0 ? " is allowed\n" : " was not denied by that name\n");
    }
    for (auto& [id, profile] : state.ev_profiles) {
      if (all) profile.denied.clear();
    }
  });
  fmt::print("{}", done);
  return 0;
}

int set_port(const std::string& plane, bool up, bool force) {
  const auto target = control::Target::current();
  const auto number =
      config::parse_count(plane.substr(config::lower_case(plane).starts_with('p') ? 1 : 0));
  if (!number || *number >= target.config.ports.size()) {
    throw Error(EINVAL, "'{}' is not a plane of this device, p0 to p{}", printable(plane),
                target.config.ports.size() - 1);
  }
  change_state(target, [&](control::State& state) {
    state.disabled_ports.erase(static_cast<path::Plane>(*number));
    if (up) return;
    state.disabled_ports.insert(static_cast<path::Plane>(*number));
    keep_a_plane(state, target, force);
  });
  fmt::print("the port of p{} is {}\n", *number, up ? "up" : "down");
  return 0;
}

int follow_events(bool json, std::optional<Duration> duration) {
  const auto target = control::Target::current();
  catch_stop_signals();
  const Instant end = duration ? std::chrono::steady_clock::now() + *duration : kNever;
  control::EventFollower follower(target);
  fmt::print(stderr, "Following the EVs of {}\n", target.name());
  while (!asked_to_stop() && std::chrono::steady_clock::now() < end) {
    for (const auto& heard : follower.listen()) print_event(heard, target, json);
  }
  return 0;
}

}  // namespace mrc::cli
