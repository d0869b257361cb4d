#include "control/client/controller.hpp"

#include <nlohmann/json.hpp>
#include <poll.h>

#include <algorithm>
#include <exception>

#include "control/model/evs.hpp"
#include "control/model/policy.hpp"
#include "control/model/rules.hpp"
#include "control/model/store.hpp"

namespace mrc::control {
namespace {

// Returns whether running QPs can switch to the changed EV profile. A QP's headers are built once,
// so the profile must stay ONLINE and keep the same outer headers.
bool can_apply(const State& before, const State& after, const Target& target, uint64_t id) {
  if (state_in(after.ev_profiles, id) != MRC_CTL_PROFILE_ONLINE) return false;
  const auto old_plan = plan_of(before, target.config, id);
  const auto new_plan = plan_of(after, target.config, id);
  return old_plan.empty() ||
         (!new_plan.empty() && old_plan[0].outer_headers() == new_plan[0].outer_headers());
}

void refuse_if_in_use(const State& before, const State& after, const Target& target) {
  std::map<std::string, std::set<uint64_t>> withdrawn;
  for (const auto& [id, profile] : before.ev_profiles) {
    if (profile.online && !can_apply(before, after, target, id)) withdrawn["ev"].insert(id);
  }
  for (const auto& [id, profile] : before.cc_profiles) {
    if (profile.online && state_in(after.cc_profiles, id) != MRC_CTL_PROFILE_ONLINE)
      withdrawn["cc"].insert(id);
  }
  if (withdrawn.empty()) return;
  for (const Json& used : ask_owners(target.name(), {{"do", "profiles"}})) {
    for (const auto& [kind, ids] : withdrawn) {
      for (const Json& id : used.at(kind)) {
        if (!ids.contains(id)) continue;
        throw Error(EBUSY, "a QP of process {} uses {} profile {}; reset or destroy it first",
                    used.at("pid").dump(), kind == "ev" ? "EV" : "CC", id.dump());
      }
    }
  }
}

}  // namespace

State stored_state(const Target& target) { return load_state(target.state_file()); }

void change_state(const Target& target, const std::function<void(State&)>& change) {
  target.check_authority(getpid());
  const StateWriter writer(target.state_file());
  const State before = stored_state(target);
  State after = before;
  std::exception_ptr partial;
  try {
    change(after);
  } catch (const PartialChange&) {
    partial = std::current_exception();
  }
  refuse_if_in_use(before, after, target);
  writer.store(after);
  try {
    ask_owners(target.name(), {{"do", "follow"},
                               {"file", text_of(target.state_file().string())},
                               {"state", encode(after)}});
  } catch (const Error& error) {
    throw Error(error.code() == EPERM ? EPERM : EIO,
                "the change is stored, but not every running process has applied it yet: {}",
                error.what());
  }
  if (partial) std::rethrow_exception(partial);
}

std::string set_denied(State& state, const Target& target, std::string_view name, bool denied) {
  // A stored name is removed without validation, because the config file may no longer define it.
  if (!denied && state.denied.erase(std::string(name)) > 0) return std::string(name);
  path::Denylist unused;
  std::string stored = add_denial(unused, target.config, name);
  if (!denied) {
    state.denied.erase(stored);
  } else if (state.denied.insert(stored); state.denied.size() > kMostDenials) {
    throw Error(E2BIG, "at most {} names can be denied; deny a switch in place of its links",
                kMostDenials);
  }
  return stored;
}

std::vector<Json> ask_owners(const std::optional<std::string>& device, const Json& request,
                             std::optional<pid_t> process) {
  std::vector<Json> answers;
  std::exception_ptr failure;
  for (const auto& path : find_sockets(device)) {
    try {
      auto owner = ControlSocket::open(path);
      if (!owner || (process && process != owner->peer().pid)) continue;
      answers.emplace_back(owner->call(request))["pid"] = owner->peer().pid;
    } catch (const Error& error) {
      if (error.code() != ECONNRESET) failure = std::current_exception();
    }
  }
  // Once the one wanted process has answered, it does not matter that another is stopped.
  if (failure && (!process || answers.empty())) std::rethrow_exception(failure);
  return answers;
}

std::optional<ControlSocket> find_owner(const Target& target,
                                        const std::optional<wire::IpAddress>& address) {
  for (const auto& path : find_sockets(target.name())) {
    auto owner = ControlSocket::open(path);
    if (owner &&
        (!address || owner->call({{"do", "identify"}}).at("address") == address->to_string()))
      return owner;
  }
  return std::nullopt;
}

std::set<path::EvName> assumed_bad(const Target& target, uint64_t profile) {
  std::set<path::EvName> bad;
  for (const Json& status : ask_owners(target.name(), {{"do", "status"}})) {
    for (const Json& ev : status.at("evs")) {
      const auto name = path::EvName::parse(ev.at("ev").get<std::string>());
      if (name && ev.at("profile") == profile && ev.at("state") == "assumed_bad") bad.insert(*name);
    }
  }
  return bad;
}

EventFollower::EventFollower(const Target& target)
    : device_(target.name()), since_(std::chrono::steady_clock::now()) {}

void EventFollower::connect(Source& source, const std::filesystem::path& path) {
  constexpr Duration kBetweenAttempts = 250ms;
  const Instant now = std::chrono::steady_clock::now();
  if (source.channel || now < source.next_attempt) return;
  source.next_attempt = now + kBetweenAttempts;
  try {
    auto channel = ControlSocket::open(path);
    if (channel)
      channel->send({{"do", "events"}, {"since", source.since.time_since_epoch().count()}});
    source.channel = std::move(channel);
  } catch (const Error&) {
    return;  // A later call tries this socket again.
  }
}

void EventFollower::receive_events(Source& source, std::vector<ReceivedEvent>& received) {
  for (Json list; source.channel && !(list = source.channel->receive(0ns)).is_null();) {
    // An owner that has too many callers sends an error in place of a list.
    if (!list.is_array()) return source.channel.reset();
    for (const Json& each : list) {
      const EvEvent event{Instant(Duration(each.at("time").get<int64_t>())),
                          each.at("profile").is_null()
                              ? std::nullopt
                              : std::optional(each.at("profile").get<uint64_t>()),
                          path::EvName::parse(each.at("ev").get<std::string>()).value(),
                          each.at("good"),
                          each.at("wanted"),
                          each.at("wanted_before")};
      received.push_back({event, source.channel->peer().pid,
                          event.wanted_before - source.next_wanted.value_or(event.wanted_before)});
      source.next_wanted = event.wanted_before + (event.wanted ? 1 : 0);
      source.since = std::max(source.since, event.time + 1ns);
    }
  }
}

std::vector<EventFollower::ReceivedEvent> EventFollower::listen() {
  constexpr int kMillisecondsBetweenSearches = 50;
  const auto paths = find_sockets(device_);
  std::erase_if(sources_, [&](const auto& known) {
    return !known.second.channel && std::ranges::count(paths, known.first) == 0;
  });
  for (const auto& path : paths)
    connect(sources_.try_emplace(path, Source{.since = since_}).first->second, path);
  std::vector<pollfd> waits;
  for (const auto& [path, source] : sources_) {
    if (source.channel) waits.push_back({source.channel->fd(), POLLIN, 0});
  }
  poll(waits.data(), waits.size(), kMillisecondsBetweenSearches);

  std::vector<ReceivedEvent> received;
  for (auto& [path, source] : sources_) {
    try {
      receive_events(source, received);
    } catch (const std::exception&) {
      source.channel.reset();
    }
  }
  return received;
}

}  // namespace mrc::control
