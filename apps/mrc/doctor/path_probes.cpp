#include "mrc/doctor/path_probes.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace mrc::cli {

using control::Json;

PathProbes::PathProbes(PortOwner& owner, const wire::IpAddress& peer, uint32_t plane)
    : owner_(&owner), peer_(peer), plane_(plane) {
  const Json listed = ask("list-paths", Json::object());
  if (listed.is_null()) return;
  for (const Json& path : listed.at("paths"))
    paths_.push_back({path.at("index"), path.at("ev"), path.at("via")});
}

PathProbes PathProbes::without(std::span<const ProbedPath> paths) const {
  PathProbes rest = *this;
  for (const ProbedPath& unwanted : paths)
    std::erase_if(rest.paths_,
                  [&](const ProbedPath& path) { return path.index == unwanted.index; });
  return rest;
}

Json PathProbes::ask(const char* verb, Json request) {
  request.update({{"do", verb}, {"peer", peer_.to_string()}, {"plane", plane_}});
  try {
    return owner_->call(request);
  } catch (const Error& error) {
    // An earlier release refuses an unknown request in one of these ways.
    if (error.code() == EOPNOTSUPP || error.code() == EPERM) return nullptr;
    throw Error(error.code(), "--peer: {}", error.what());
  }
}

Json PathProbes::try_plane(uint32_t payload) { return ask("try-plane", {{"payload", payload}}); }

Echoes PathProbes::echo(uint32_t payload, uint32_t probes, Duration timeout) {
  return send(paths_, 1, payload, probes, timeout);
}

std::vector<ProbedPath> PathProbes::confirm_silent(std::span<const ProbedPath> paths,
                                                   uint32_t payload, Duration timeout) {
  return send(paths, kProbesToConfirm, payload, kProbesToConfirm * paths.size(), timeout).silent;
}

Echoes PathProbes::send(std::span<const ProbedPath> paths, uint32_t run, uint32_t payload,
                        uint32_t probes, Duration timeout) {
  // A batch must leave well within the timeout, or its last probes would count as lost.
  constexpr uint32_t kBatch = 500;
  Echoes echoes{.sent = probes};
  std::set<uint32_t> answered;
  for (uint32_t first = 0; first < probes; first += kBatch) {
    const uint32_t count = std::min(probes - first, kBatch);
    Json evs = Json::array();
    for (uint32_t probe = first; !paths.empty() && probe < first + count; ++probe)
      evs.push_back(paths[probe / run % paths.size()].index);
    const Json reply =
        ask("check-path",
            {{"payload", payload}, {"probes", count}, {"evs", evs}, {"timeout_ms", timeout / 1ms}});
    if (reply.is_null()) return {probes, try_plane(payload).at("answered") == true ? 0 : probes};
    echoes.lost += count - reply.at("answered").get<uint32_t>();
    if (reply.contains("peer")) echoes.peer = reply.at("peer");
    for (const Json& ev : reply.value("answered_evs", Json::array()))
      answered.insert(ev.get<uint32_t>());
  }
  std::ranges::copy_if(paths, std::back_inserter(echoes.silent),
                       [&](const ProbedPath& path) { return !answered.contains(path.index); });
  return echoes;
}

}  // namespace mrc::cli
