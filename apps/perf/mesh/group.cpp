#include "perf/mesh/group.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <poll.h>

#include <algorithm>
#include <string_view>

#include "perf/common/clock.hpp"
#include "perf/common/tcp.hpp"

namespace mrc::perf::mesh {
namespace {

// A launcher may be slow to start many ranks, and a rank may be slow to register much memory.
constexpr Duration kLongestWaitForRanks = 60s;

}  // namespace

Json Group::terms() const {
  const Options& endpoint = options_.endpoint;
  return {{"the version", MRC_VERSION},
          {"--ranks", options_.ranks},
          {"--pattern", options_.pattern},
          {"--seed", options_.seed},
          {"--size", endpoint.sizes[0]},
          {"--qp", endpoint.qps},
          {"--duration", to_seconds(endpoint.duration)}};
}

void Group::meet() {
  if (options_.rank == 0) return admit_others();
  const Options& endpoint = options_.endpoint;
  channels_.emplace_back(
      connect_to(endpoint.host, endpoint.port, endpoint.bind_address, kLongestWaitForRanks),
      "first rank");
  channels_[0].send("join", {{"rank", options_.rank}, {"terms", terms()}});
}

void Group::admit_others() {
  const UniqueFd listener = listen_on(options_.endpoint.bind_address, options_.endpoint.port);
  const Json own = terms();
  for (const Instant end = now() + kLongestWaitForRanks; channels_.size() + 1 < options_.ranks;
       attend()) {
    if (now() > end) {
      throw Error(ETIMEDOUT,
                  "only ranks [{}] of {} came within {} s; do all name this host and port?",
                  fmt::join(ranks_, ", "), options_.ranks, kLongestWaitForRanks / 1s);
    }
    if (!wait_for(listener.get(), POLLIN, 100ms)) continue;
    const Json request = channels_.emplace_back(accept_one(listener), "rank").receive("join");
    const auto rank = request.at("rank").get<uint32_t>();
    for (const auto& term : own.items()) {
      const Json theirs = request.at("terms").value(term.key(), Json());
      if (theirs == term.value()) continue;
      throw Error(EINVAL, "{} is {} at rank 0 and {} at rank {}; give all the same options",
                  term.key(), term.value().dump(), theirs.dump(), rank);
    }
    if (rank >= options_.ranks) {
      throw Error(EINVAL, "a process has rank {}, but the {} ranks count from 0; correct its rank",
                  rank, options_.ranks);
    }
    if (rank == 0 || std::find(ranks_.begin(), ranks_.end(), rank) != ranks_.end()) {
      throw Error(EINVAL, "two processes have rank {}; give each its own", rank);
    }
    ranks_.push_back(rank);
  }
}

Json Group::gather(std::string_view kind, const Json& own) {
  return broadcast(kind, collect(kind, own));
}

Json Group::collect(std::string_view kind, const Json& own) {
  if (options_.rank != 0) {
    channels_[0].send(kind, own);
    return nullptr;
  }
  while (!std::all_of(channels_.begin(), channels_.end(),
                      [](const auto& each) { return each.has_message(); })) {
    wait_for(-1, 0, 1ms);
    attend();
  }
  Json all = Json::array({own});
  for (size_t i = 0; i < channels_.size(); ++i) all[ranks_[i]] = channels_[i].receive(kind);
  return all;
}

Json Group::broadcast(std::string_view kind, const Json& from_first) {
  if (options_.rank != 0) return channels_[0].receive(kind, kLongestWaitForRanks);
  for (ControlChannel& channel : channels_) channel.send(kind, from_first);
  return from_first;
}

void Group::barrier(std::string_view kind) {
  collect(kind, nullptr);
  broadcast(kind, nullptr);
}

void Group::attend() {
  for (ControlChannel& channel : channels_) channel.attend(now(), kLongestWaitForRanks);
}

void Group::tell_failure(const Error& error) noexcept {
  for (ControlChannel& channel : channels_) channel.tell_failure(error);
}

}  // namespace mrc::perf::mesh
