#include "perf/mesh/probing.hpp"

#include <algorithm>
#include <set>

namespace mrc::perf::mesh {
namespace {

// Each try sends this many single probes of each size, and waits twice as long as the last try.
constexpr uint32_t kProbesPerTry = 3;
constexpr Duration kFirstTryTimeout = 25ms;
constexpr Duration kLongestTryTimeout = 400ms;
// A plane is given up after this many tries in which the peer answered on some plane, which shows
// that the peer was running. A peer that answers on no plane gets kMostTries.
constexpr uint32_t kTriesOfLivePeer = 6;
constexpr uint32_t kMostTries = 11;

// kBursts find a loss of 0.5% nearly every time. A plane that seems late gets kMostBursts, because
// on a busy host only a few bursts are undisturbed.
constexpr uint32_t kBursts = 32;
constexpr uint32_t kMostBursts = 96;
constexpr Duration kBurstTimeout = 100ms;
// After a burst that was cut short, a slow port gets this long to empty its queue.
constexpr Duration kDrainTimeout = 500ms;
// A plane leaves the bursts once it has been very late in this many in a row.
constexpr uint32_t kVeryLateInARow = 8;

// What became of one plane's part of a burst.
struct BurstPart {
  explicit BurstPart(std::span<const mrc_ext_probe> probes) {
    for (uint32_t index = 0; index < probes.size(); ++index) {
      if (probes[index].round_trip_ns == 0) continue;
      gaps = index - answers++;
      time = std::max(time, Duration(probes[index].round_trip_ns));
    }
  }

  uint32_t missing() const { return kBurstLength - answers; }
  bool is_nearly_whole() const { return missing() <= kBurstLength / 8; }
  // A slow port delays or drops the end of a burst, whereas a bad link loses probes anywhere.
  bool is_cut_short() const { return missing() >= 4 && gaps <= missing() / 5; }
  // The host handles the planes one after another, so the last plane always lags a little.
  bool is_late() const { return is_cut_short() || (time - 200us) * 2 / 3 > best_time; }
  // A busy host seldom delays one plane by this much.
  bool is_very_late() const {
    return is_cut_short() || (time - 1ms) / 4 > best_time || (time - 20ms) / 2 > best_time;
  }

  uint32_t answers = 0;
  // This many probes have no answer although a later probe has one.
  uint32_t gaps = 0;
  // This is the longest round trip.
  Duration time{};
  // This is the least `time` of the burst's nearly whole parts.
  Duration best_time = Duration::max();
  // Some plane of the burst had all its probes answered.
  bool any_whole = false;
};

struct ProbedPath {
  // A plane that is clearly faulty leaves the bursts, because it holds each of them up.
  bool has_left() const {
    return incomplete_bursts >= kBurstsToCompare || very_late_in_a_row >= kVeryLateInARow;
  }

  PathEvidence evidence;
  std::vector<BurstPart> parts;
  uint32_t incomplete_bursts = 0;
  uint32_t very_late_in_a_row = 0;
};

struct ProbedPeer {
  void add_probes(std::vector<mrc_ext_probe>& burst, const ProbedPath& path, uint32_t count,
                  bool large) const {
    burst.insert(burst.end(), count,
                 {target.address, path.evidence.plane, large ? target.path_mtu : 0, 0});
  }
  bool needs_another_try() const {
    return live_tries < kTriesOfLivePeer && std::ranges::any_of(paths, [](const ProbedPath& path) {
             return path.evidence.large_answered == 0;
           });
  }

  ProbeTarget target;
  std::vector<ProbedPath> paths;
  uint32_t live_tries = 0;
};

// Sends single probes to all the peers together, so that dead planes cost one wait in all.
void try_planes(std::span<ProbedPeer> peers, Duration timeout, const SendProbes& send) {
  std::vector<mrc_ext_probe> probes;
  std::vector<ProbedPeer*> tried;
  for (ProbedPeer& peer : peers) {
    if (!peer.needs_another_try()) continue;
    tried.push_back(&peer);
    for (const ProbedPath& path : peer.paths) {
      peer.add_probes(probes, path, kProbesPerTry, false);
      if (path.evidence.large_answered == 0) peer.add_probes(probes, path, kProbesPerTry, true);
    }
  }
  if (probes.empty()) return;
  send(probes, timeout);

  auto next = probes.begin();
  const auto take_answers = [&] {
    next += kProbesPerTry;
    return static_cast<uint32_t>(std::count_if(
        next - kProbesPerTry, next, [](const auto& probe) { return probe.round_trip_ns != 0; }));
  };
  for (ProbedPeer* peer : tried) {
    bool is_live = false;
    for (ProbedPath& path : peer->paths) {
      PathEvidence& evidence = path.evidence;
      const uint32_t answers = take_answers();
      is_live = is_live || answers > 0;
      evidence.small_answered += answers;
      // Before the first answer, the next hop may have been unknown or the peer asleep.
      if (evidence.small_answered > 0) evidence.small_sent += kProbesPerTry;
      if (evidence.large_answered == 0) evidence.large_answered = take_answers();
    }
    peer->live_tries += is_live ? 1 : 0;
  }
}

void send_burst(ProbedPeer& peer, const SendProbes& send) {
  std::vector<ProbedPath*> paths;
  std::vector<mrc_ext_probe> probes;
  for (ProbedPath& path : peer.paths) {
    if (path.evidence.large_answered == 0 || path.has_left()) continue;
    paths.push_back(&path);
    peer.add_probes(probes, path, kBurstLength, true);
  }
  if (paths.empty()) return;
  send(probes, kBurstTimeout);

  Duration best_time = Duration::max();
  bool any_whole = false;
  for (size_t i = 0; i < paths.size(); ++i) {
    const BurstPart& part =
        paths[i]->parts.emplace_back(std::span(probes).subspan(i * kBurstLength, kBurstLength));
    if (part.is_nearly_whole()) best_time = std::min(best_time, part.time);
    any_whole = any_whole || part.missing() == 0;
  }
  std::vector<mrc_ext_probe> drain;
  for (ProbedPath* path : paths) {
    BurstPart& part = path->parts.back();
    part.best_time = best_time;
    part.any_whole = any_whole;
    path->incomplete_bursts += part.missing() > 0 ? 1 : 0;
    path->very_late_in_a_row = part.is_very_late() ? path->very_late_in_a_row + 1 : 0;
    if (part.is_cut_short()) peer.add_probes(drain, *path, 1, false);
  }
  if (!drain.empty()) send(drain, kDrainTimeout);
}

uint32_t whole_microseconds(Duration time) {
  return time == Duration::max() ? 0 : static_cast<uint32_t>((time + 999ns) / 1us);
}

void count_losses(std::span<const BurstPart> parts, PathEvidence& evidence) {
  // A policer with a large bucket drops only the ends of some bursts. A host that stalls between
  // two planes does the same, but far less often.
  const auto falls_short = [](const BurstPart& part) {
    return part.any_whole && part.missing() > 0;
  };
  const bool is_policed =
      parts.size() <= kBursts && std::ranges::count_if(parts, falls_short) >= kBurstsToCompare;
  evidence.lossy_bursts = evidence.lost = 0;
  for (const BurstPart& part : parts) {
    if (part.gaps == 0 && !(is_policed && falls_short(part))) continue;
    ++evidence.lossy_bursts;
    evidence.lost += part.missing();
  }
}

void summarise_bursts(ProbedPath& path) {
  if (path.parts.empty()) return;
  PathEvidence& evidence = path.evidence;
  evidence.bursts = static_cast<uint32_t>(path.parts.size());
  count_losses(path.parts, evidence);
  // A shaper's full bucket lets the first bursts through at any speed.
  const size_t kept = path.has_left() ? kBurstsToCompare : evidence.bursts * 3 / 4;
  std::vector<BurstPart> compared(path.parts.end() - static_cast<ptrdiff_t>(kept),
                                  path.parts.end());
  Duration least = Duration::max();
  for (const BurstPart& part : compared) {
    if (part.is_nearly_whole()) least = std::min(least, part.time);
  }
  evidence.least_us = whole_microseconds(least);

  // A plane that has left has too few bursts to pick from, so it is held to the stricter test.
  evidence.compared = std::max(kBurstsToCompare, static_cast<uint32_t>(kept / 6));
  std::ranges::sort(compared, {}, &BurstPart::best_time);
  compared.erase(compared.begin() + evidence.compared, compared.end());
  evidence.late = static_cast<uint32_t>(std::ranges::count_if(
      compared, path.has_left() ? &BurstPart::is_very_late : &BurstPart::is_late));
  const auto median = [&](auto member) {
    std::ranges::sort(compared, {}, member);
    return compared[compared.size() / 2].*member;
  };
  evidence.usual_answers = median(&BurstPart::answers);
  evidence.usual_us = whole_microseconds(median(&BurstPart::time));
  evidence.best_plane_us = whole_microseconds(median(&BurstPart::best_time));
}

bool needs_more_bursts(const ProbedPath& path) {
  if (path.parts.empty() || path.has_left()) return false;
  if (2 * path.evidence.late >= kBurstsToCompare) return true;
  // Long bursts are the doing of a link if their times are steady, and may else be the scheduler's.
  const Duration steady = path.evidence.least_us * 1us * 5 / 4;
  return path.evidence.least_us > kLongBurstUs &&
         std::ranges::count_if(
             path.parts, [&](const BurstPart& part) { return part.time > steady; }) > kBursts / 2;
}

// A peer's bursts follow each other closely, so that a shaper's bucket cannot fill between them.
void send_bursts(ProbedPeer& peer, const SendProbes& send) {
  for (const uint32_t count : {kBursts, kMostBursts - kBursts}) {
    for (uint32_t burst = 0; burst < count; ++burst) send_burst(peer, send);
    std::ranges::for_each(peer.paths, summarise_bursts);
    if (std::ranges::none_of(peer.paths, needs_more_bursts)) return;
  }
}

}  // namespace

std::vector<uint32_t> probed_ranks(uint32_t rank, uint32_t ranks) {
  const uint32_t far = std::max(ranks / 3, 2U);
  std::set<uint32_t> peers;
  for (const uint32_t step : {1U, far, ranks - far, ranks - 1}) peers.insert((rank + step) % ranks);
  peers.erase(rank);
  return {peers.begin(), peers.end()};
}

std::vector<PathEvidence> probe_paths(std::span<const ProbeTarget> targets, uint32_t header_bytes,
                                      const SendProbes& send, const TakeTurn& take_turn) {
  std::vector<ProbedPeer> peers;
  for (const ProbeTarget& target : targets) {
    peers.push_back({target});
    for (uint32_t plane = 0; plane < target.planes; ++plane)
      peers.back().paths.push_back({{target.rank, plane, target.path_mtu + header_bytes}});
  }
  for (uint32_t tries = 0; tries < kMostTries; ++tries)
    try_planes(peers, std::min(kFirstTryTimeout * (1 << tries), kLongestTryTimeout), send);
  take_turn([&] {
    for (ProbedPeer& peer : peers) send_bursts(peer, send);
  });

  std::vector<PathEvidence> all;
  for (const ProbedPeer& peer : peers) {
    for (const ProbedPath& path : peer.paths) all.push_back(path.evidence);
  }
  return all;
}

}  // namespace mrc::perf::mesh
