// mrc ctl deny, allow and port: these keep traffic off paths, and take ports out of service.
#include "base/error.hpp"
#include "base/units.hpp"
#include "common/printable.hpp"
#include "control/client/controller.hpp"
#include "control/model/policy.hpp"
#include "mrc/ctl/ctl.hpp"

namespace mrc::cli {
namespace {

void keep_a_plane(const control::State& state, const control::Target& target, bool force) {
  if (force || leaves_a_plane(state, target.config)) return;
  throw Error(
      EINVAL,
      "this change would leave this node no plane, so nothing is changed; --force does it anyway");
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

}  // namespace mrc::cli
