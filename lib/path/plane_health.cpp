#include "path/plane_health.hpp"

#include <algorithm>

namespace mrc::path {
namespace {

constexpr uint32_t kStrikesToAvoid = 3;
constexpr Duration kLongestBackoff = 50ms;

}  // namespace

Duration PlaneHealth::backed_off(Duration wait, unsigned attempts) {
  return std::max(wait, std::min(wait * (1 << std::min(attempts, 16U)), kLongestBackoff));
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
  state.unanswered = 0;
  state.strikes = 0;
  least_rtt_ = std::min(least_rtt_, now - sent_at);
  avoided_.erase(plane);
}

uint16_t PlaneHealth::on_probe_sent(Plane plane, Instant now) {
  State& state = planes_[plane];
  state.last_probe = now;
  if (state.unanswered++ == 0) state.silent_since = now;
  const uint16_t id = next_probe_id_++ & 0x7FFF;
  probes_[id % probes_.size()] = {now, id, plane};
  return id;
}

void PlaneHealth::on_probe_answered(uint16_t id, Instant now) {
  Probe& probe = probes_[id % probes_.size()];
  if (probe.id != id || probe.sent_at == kNever) return;
  Instant& probed_through = planes_[probe.plane].probed_through;
  probed_through = std::max(probed_through, probe.sent_at);
  on_delivery(probe.plane, probe.sent_at, now);
  probe.sent_at = kNever;
}

Instant PlaneHealth::probe_due(Plane plane, Instant waiting_since) const {
  const State& state = planes_[plane];
  // One unanswered probe is most likely one lost packet, so the back-off starts with the second.
  // The back-off is meant for a silent peer, so the first kStrikesToAvoid probes that another plane
  // overtook do not count towards it.
  const unsigned counted =
      state.unanswered - std::min({state.strikes, state.unanswered, kStrikesToAvoid});
  const unsigned doublings = counted > 0 ? counted - 1 : 0;
  return std::max(waiting_since, state.last_probe) + backed_off(state.rtt.timeout(), doublings);
}

bool PlaneHealth::judge(Plane plane, Instant now) {
  State& state = planes_[plane];
  if (state.unanswered == 0) return false;
  const bool overtaken =
      std::any_of(planes_.begin(), planes_.begin() + count_,
                  [&](const State& other) { return other.delivered_through >= state.last_probe; });
  if (!overtaken || ++state.strikes < kStrikesToAvoid) return false;
  if (now - state.silent_since < least_silence_) return false;
  avoided_.insert(plane);
  return true;
}

}  // namespace mrc::path
