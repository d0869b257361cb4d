#include "path/plane_health.hpp"

#include <algorithm>
#include <utility>

namespace mrc::path {
namespace {

constexpr uint32_t kStrikesToAvoid = 3;
// A plane whose data still arrives may only have been unlucky with its probes.
constexpr uint32_t kStrikesWhileDelivering = 6;
// The rest of a plane that keeps relapsing doubles this often, from 5 ms to 320 ms.
constexpr uint32_t kMostRestDoublings = 6;
// The wait between the probes of a silent peer is this part of the silence so far. A full queue
// drops probes too, and a wait that doubled would keep a few QPs idle long after an incast.
constexpr int kPartOfSilence = 4;
constexpr Duration kLongestBackoff = 50ms;

// The answer from an avoided plane may be so late that other probes have long since overwritten the
// probe's record. Such a probe's id therefore holds its plane and the millisecond in which it left.
constexpr uint16_t kRecoveryMark = 1 << 14;
constexpr unsigned kMillisecondBits = 11;
constexpr uint16_t kMillisecondMask = (1 << kMillisecondBits) - 1;
static_assert(kMaxPlanes << kMillisecondBits == kRecoveryMark);

int64_t millisecond_of(Instant time) { return time.time_since_epoch() / 1ms; }

}  // namespace

Duration PlaneHealth::backed_off(Duration wait, unsigned attempts) {
  return std::max(wait, std::min(wait * (1 << std::min(attempts, 16U)), kLongestBackoff));
}

void PlaneHealth::set_linked(PlaneSet linked) {
  linked_ = linked;
  longest_probe_wait_ = Duration::max();
  for (const Plane plane : sound().preferably_without(limited_)) {
    longest_probe_wait_ =
        std::min(longest_probe_wait_, 2 * std::max(planes_[plane].rtt.timeout(), margins_.jitter));
  }
}

PlaneSet PlaneHealth::sound() const {
  PlaneSet planes;
  for (const Plane plane : linked_ - avoided_ - losing_most_) {
    const State& state = planes_[plane];
    planes.set(plane, state.delivered_through != kLongAgo && state.unanswered < kStrikesToAvoid);
  }
  return planes;
}

Duration PlaneHealth::best_rtt(PlaneSet among) const {
  Duration best = Duration::max();
  for (const Plane plane : among.preferably_without(limited_))
    best = std::min(best, planes_[plane].rtt.at_most());
  return best;
}

bool PlaneHealth::is_late(Duration round_trip, PlaneSet others) const {
  const Duration best = best_rtt(others);
  return best != Duration::max() && round_trip - best > lateness_margin(best);
}

bool PlaneHealth::trails(Plane plane, PlaneSet others) const {
  const Duration best = best_rtt(others);
  return best != Duration::max() &&
         planes_[plane].rtt.at_least() - best > best / 4 + margins_.jitter / 2;
}

Duration PlaneHealth::longest_timeout() const {
  Duration measured{};
  for (Plane plane = 0; plane < count_; ++plane) {
    if (avoided_.contains(plane) || planes_[plane].delivered_through == kLongAgo) continue;
    measured = std::max(measured, planes_[plane].rtt.timeout());
  }
  return measured > 0ns ? measured : RttEstimator().timeout();
}

Duration PlaneHealth::excess_queueing(Plane plane) const {
  const State& own = planes_[plane];
  if (own.delivered_through == kLongAgo) return 0ns;
  const Duration queueing = own.rtt.smoothed() - own.least_rtt;
  Duration best = queueing;
  for (Plane other = 0; other < count_; ++other) {
    const State& state = planes_[other];
    if (state.delivered_through > own.delivered_through - own.rtt.smoothed()) {
      best = std::min(best, state.rtt.smoothed() - state.least_rtt);
    }
  }
  return queueing - best;
}

Instant PlaneHealth::delivered_through_any() const {
  Instant newest = kLongAgo;
  for (Plane plane = 0; plane < count_; ++plane)
    newest = std::max(newest, planes_[plane].delivered_through);
  return newest;
}

void PlaneHealth::on_delivery(Plane plane, Instant sent_at, Instant now) {
  State& state = planes_[plane];
  if (sent_at < state.delivered_through) return;
  state.delivered_through = sent_at;
  state.rtt.add(now - sent_at);
  state.least_rtt = std::min(state.least_rtt, now - sent_at);
  state.last_delivery = now;
  least_rtt_ = std::min(least_rtt_, now - sent_at);
}

// A trimmed packet skips the queues, so its round trip is too short to serve as a sample. It still
// beats the first guess, which would leave a new QP in an incast waiting long for its first probe.
void PlaneHealth::on_nack(Plane plane, Instant sent_at, Instant now) {
  if (planes_[plane].delivered_through == kLongAgo) planes_[plane].rtt.guess(now - sent_at);
  on_response(plane, sent_at);
}

uint16_t PlaneHealth::on_probe_sent(Plane plane, Instant now) {
  State& state = planes_[plane];
  state.last_probe = now;
  ++state.probes.sent;
  if (state.unanswered++ == 0) state.silent_since = state.unjudged_since = now;
  state.unjudged_since = std::min(state.unjudged_since, now);
  if (avoided_.contains(plane)) {
    state.last_recovery_probe = now;
    return kRecoveryMark | plane << kMillisecondBits | (millisecond_of(now) & kMillisecondMask);
  }
  const uint16_t id = next_probe_id_++ % kRecoveryMark;
  probes_[id % probes_.size()] = {now, id, plane};
  return id;
}

PlaneHealth::Probe PlaneHealth::take_probe(uint16_t id) {
  if ((id & kRecoveryMark) == 0) {
    Probe& probe = probes_[id % probes_.size()];
    return probe.id == id ? std::exchange(probe, {}) : Probe{};
  }
  const auto plane = static_cast<Plane>((id >> kMillisecondBits) % kMaxPlanes);
  const Instant last = planes_[plane].last_recovery_probe;
  if (last == kLongAgo) return {};
  const int64_t age = (millisecond_of(last) - id) & kMillisecondMask;
  const Instant sent_at = age == 0 ? last : Instant((millisecond_of(last) - age) * 1ms);
  return sent_at > planes_[plane].probed_through ? Probe{sent_at, id, plane} : Probe{};
}

void PlaneHealth::on_probe_answered(uint16_t id, Instant now) {
  const Probe probe = take_probe(id);
  if (probe.sent_at == kNever) return;
  const Plane plane = probe.plane;
  const Instant sent_at = probe.sent_at;
  State& state = planes_[plane];
  ++state.probes.answered;
  if (sent_at > state.probed_through)
    state.probed_twice_through = std::exchange(state.probed_through, sent_at);
  on_response(plane, sent_at);
  const bool is_avoided = avoided_.contains(plane);
  if (is_avoided &&
      (sound().empty() || (now >= state.rests_until && !is_late(now - sent_at, sound())))) {
    avoided_.erase(plane);
    // The round trips of the plane's sickness say nothing about it now, and a probe is too small
    // to show its rate.
    state.rtt.guess(now - sent_at);
    state.least_rtt = now - sent_at;
    state.unanswered = state.strikes = 0;
  } else if (is_avoided || state.last_delivery <= sent_at) {
    // A probe gives no sample if data has arrived meanwhile. The probe has then waited in the queue
    // for less time than that data, and its round trip would hide that the plane is slow.
    on_delivery(plane, sent_at, now);
  }
  state.delivered_through = std::max(state.delivered_through, sent_at);
}

Instant PlaneHealth::probe_due(Plane plane, Instant waiting_since) const {
  const State& state = planes_[plane];
  const Instant since = std::max(waiting_since, state.last_probe);
  const Duration wait = std::min(state.rtt.timeout(), longest_probe_wait_);
  // The back-off is meant for a silent peer, so it starts afresh whenever another plane overtakes a
  // probe.
  if (state.unanswered == 0 || state.unjudged_since == kNever) return since + wait;
  const Duration silence = state.last_probe - state.unjudged_since;
  return since + std::max(wait, std::min(silence / kPartOfSilence, kLongestBackoff));
}

bool PlaneHealth::judge(Plane plane, Instant now) {
  State& state = planes_[plane];
  if (state.unanswered == 0) return false;
  bool overtaken = false;
  for (const Plane other : PlaneSet::first(count_) - PlaneSet::only(plane))
    overtaken |= planes_[other].delivered_through >= state.unjudged_since;
  if (!overtaken) return false;
  state.unjudged_since = kNever;
  const bool delivering = state.last_delivery > state.silent_since;
  if (++state.strikes < (delivering ? kStrikesWhileDelivering : kStrikesToAvoid)) return false;
  if (now - state.silent_since < margins_.least_silence) return false;
  avoid(plane, now);
  return true;
}

void PlaneHealth::avoid(Plane plane, Instant now) {
  State& state = planes_[plane];
  avoided_.insert(plane);
  const uint32_t doublings = std::min(state.relapses++, kMostRestDoublings);
  state.rests_until = doublings == 0 ? now : now + kRevivalInterval * (1 << doublings);
}

}  // namespace mrc::path
