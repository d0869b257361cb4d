#include "transport/sender/plane_diagnosis.hpp"

#include <algorithm>
#include <bit>

namespace mrc::transport {
namespace {

using path::Plane;
using path::PlaneSet;
using path::PlaneSymptom;
using Kind = PlaneSymptom::Kind;

constexpr Duration kWatch = 200ms;
// The shares of the planes mean nothing until they have carried this many packets each.
constexpr uint32_t kPacketsToCompare = 64;
// A plane is short of its share if the others carry this many times as much on average.
constexpr uint32_t kShortfall = 3;
// Fewer probes than this say nothing about a plane.
constexpr uint32_t kProbesToJudge = 16;

}  // namespace

uint32_t PlaneDiagnosis::sent_on_others(Plane plane) const {
  uint32_t sent = 0;
  for (const Plane other : PlaneSet::first(path::kMaxPlanes) - PlaneSet::only(plane))
    sent += records_[other].sent;
  return sent;
}

void PlaneDiagnosis::begin_watch(Plane plane, Instant now) {
  State& state = planes_[plane];
  state.suspicion = {};
  state.since = now;
  state.sent = records_[plane].sent;
  state.sent_on_others = sent_on_others(plane);
  state.probes = health_.probes(plane);
  watched_.insert(plane);
}

void PlaneDiagnosis::watch(Plane plane, Instant now) {
  if (!watched_.contains(plane)) begin_watch(plane, now);
}

PlaneSymptom PlaneDiagnosis::slowness_of(Plane plane) const {
  const Duration best = health_.best_rtt(health_.sound() - PlaneSet::only(plane));
  const Duration own = health_.rtt(plane).latest();
  if (own - own / 4 <= best) return {};
  return {.kind = Kind::kSlow, .rtt = own, .best_rtt = best};
}

void PlaneDiagnosis::on_slow(Plane plane, Instant now) {
  watch(plane, now);
  // A plane that loses packets is often late too, because it waits for probes.
  PlaneSymptom& suspicion = planes_[plane].suspicion;
  if (const PlaneSymptom slow = slowness_of(plane);
      slow.kind == Kind::kSlow && suspicion.kind <= Kind::kSlow) {
    suspicion = slow;
  }
}

void PlaneDiagnosis::on_lossy(Plane plane, double rate, bool only_large_packets, bool given_up,
                              Instant now) {
  watch(plane, now);
  State& state = planes_[plane];
  // One QP's few losses can all be of large packets by chance, or because a queue overflows.
  const bool is_mtu = only_large_packets && (given_up || state.finding.kind == Kind::kMtu) &&
                      records_[plane].large_delivered_at.load() + kWatch < now;
  state.suspicion = {.kind = is_mtu ? Kind::kMtu : Kind::kLossy, .loss = static_cast<float>(rate)};
  if (is_mtu && given_up) set_symptom(plane, state.suspicion);
}

PlaneSymptom PlaneDiagnosis::diagnose(Plane plane) const {
  const State& state = planes_[plane];
  const uint32_t probes = health_.probes(plane).sent - state.probes.sent;
  const uint32_t answers = health_.probes(plane).answered - state.probes.answered;
  const bool well_probed = probes >= kProbesToJudge;
  // A plane that loses nearly everything may answer no probe in a whole watch.
  if (well_probed && answers == 0)
    return state.finding.kind == Kind::kLossy ? state.finding : PlaneSymptom{.kind = Kind::kSilent};
  if (state.suspicion.kind > Kind::kSlow) return state.suspicion;
  if (answers > 0 && health_.is_late(plane, health_.sound() - PlaneSet::only(plane)))
    return slowness_of(plane);
  // A silent plane that has just been repaired has missed many probes as well.
  if (well_probed && 2 * answers < probes && state.finding.kind != Kind::kSilent)
    return {.kind = Kind::kLossy,
            .loss = 1 - static_cast<float>(answers) / static_cast<float>(probes)};
  return state.suspicion.kind == Kind::kSlow ? state.suspicion : state.finding;
}

void PlaneDiagnosis::set_symptom(Plane plane, const PlaneSymptom& symptom) {
  State& state = planes_[plane];
  if (symptom.kind != state.symptom.kind) news_.set(plane, symptom.kind != Kind::kNone);
  state.symptom = state.finding = symptom;
}

PlaneSet PlaneDiagnosis::review(Instant now) {
  PlaneSet recovered;
  for (const Plane plane : watched_) {
    State& state = planes_[plane];
    if (!health_.linked().contains(plane)) {
      // The port's link state already tells the operator what is wrong.
      set_symptom(plane, {});
      watched_.erase(plane);
      continue;
    }
    if (now - state.since < kWatch) continue;
    const bool is_avoided = health_.avoided().contains(plane);
    const PlaneSet others = health_.linked() - health_.avoided() - PlaneSet::only(plane);
    const uint32_t usual = (sent_on_others(plane) - state.sent_on_others) /
                           static_cast<uint32_t>(std::max(std::popcount(others.mask()), 1));
    const uint32_t own = records_[plane].sent - state.sent;
    if (!is_avoided && std::max(own, usual) < kPacketsToCompare) continue;

    const bool is_short = own < usual / kShortfall;
    if (!is_avoided && !is_short) {
      set_symptom(plane, {});
      watched_.erase(plane);
      recovered.insert(plane);
      continue;
    }
    // A QP that sends little is slow to undo an old cut, so only a cut in this watch is evidence.
    if (!is_short || (!is_avoided && state.suspicion.kind == Kind::kNone)) {
      state.finding = state.symptom;
    } else if (state.finding.kind == Kind::kNone) {
      state.finding = diagnose(plane);
    } else {
      set_symptom(plane, diagnose(plane));
    }
    begin_watch(plane, now);
  }
  return recovered;
}

}  // namespace mrc::transport
