// What one QP knows about each plane (a port and the network behind it): the round-trip time, the
// latest proof that the plane delivers packets, and whether to avoid the plane.
//
// The QP sends a reliability probe on a plane whose packets go unacknowledged for longer than the
// best plane would need. The plane is avoided, so that it gets no data, if several of its probes go
// unanswered while another plane delivers. That catches a very late plane as well as a dead one,
// and blames no plane if the peer is silent on all.
//
// An avoided plane is still probed, and returns once it answers about as promptly as the best
// plane. A plane that keeps relapsing must first rest, for longer each time.
#pragma once

#include <array>

#include "path/rtt_estimator.hpp"
#include "topology/plane.hpp"

namespace mrc::path {

class PlaneHealth {
 public:
  struct Margins {
    // A plane is not avoided until this long after its first unanswered probe, because until then
    // the host that reads the plane may merely be busy.
    Duration least_silence;
    // The round trips of healthy planes may differ by this much, however short they are.
    Duration jitter;
  };
  // These are a plane's running totals, which wrap.
  struct ProbeCounts {
    uint32_t sent = 0;
    uint32_t answered = 0;
    // These probes went unanswered, although something sent after them drew a response.
    uint32_t lost = 0;
  };

  // `planes` is the number of planes.
  PlaneHealth(Plane planes, const Margins& margins)
      : count_(planes), margins_(margins), linked_(PlaneSet::first(planes)) {}

  // Records which planes could carry data now, as far as links and denials go. Call this about once
  // per round trip, and before judge().
  void set_linked(PlaneSet linked);
  PlaneSet linked() const { return linked_; }
  PlaneSet avoided() const { return avoided_; }
  // Returns the planes against which others are measured. They are linked, in use and answering,
  // and do not lose most of their packets.
  PlaneSet sound() const;
  // Records which planes have a limit on their packets in flight. Such a plane's queue is kept
  // short, so its round trip is the measure for other planes only if all have limits.
  void set_limited(PlaneSet limited) { limited_ = limited; }
  void set_loses_most(Plane plane, bool loses_most) { losing_most_.set(plane, loses_most); }

  const RttEstimator& rtt(Plane plane) const { return planes_[plane].rtt; }
  // Returns the least round trip seen on any plane, or Duration::max() before the first sample.
  Duration least_rtt() const { return least_rtt_; }
  // Returns the present round trip of the quickest of these planes, or Duration::max() for none.
  Duration best_rtt(PlaneSet among) const;
  // Returns by how much a packet may trail packets whose round trip is `best`, and not be late.
  Duration lateness_margin(Duration best) const { return best + margins_.jitter; }
  // Returns whether the plane's round trip exceeds the best of `others` by more than that margin.
  bool is_late(Plane plane, PlaneSet others) const {
    return is_late(planes_[plane].rtt.at_least(), others);
  }
  // This is like is_late(), with a margin of only a quarter of the round trip and half the jitter.
  bool trails(Plane plane, PlaneSet others) const;
  // Returns the longest RttEstimator::timeout() of the planes that have delivered and are not
  // avoided. If there is no such plane, returns the timeout of a new RttEstimator.
  Duration longest_timeout() const;
  // Returns how much more queueing delay `plane` has than the best of the planes that have
  // delivered recently. A plane's queueing delay is its smoothed round trip minus its least round
  // trip.
  Duration excess_queueing(Plane plane) const;
  // Returns the latest delivered_through() of all planes.
  Instant delivered_through_any() const;

  // delivered_through() is the send time of the newest packet or probe known to have crossed the
  // plane. probed_through() is the same, but counts only probes. The requester wants that stronger
  // proof before it declares a resend lost. probed_twice_through() is the send time of the answered
  // probe before that one.
  Instant delivered_through(Plane plane) const { return planes_[plane].delivered_through; }
  Instant probed_through(Plane plane) const { return planes_[plane].probed_through; }
  Instant probed_twice_through(Plane plane) const { return planes_[plane].probed_twice_through; }
  ProbeCounts probes(Plane plane) const { return planes_[plane].probes; }

  // Records that a packet that left on `plane` at `sent_at` has been acknowledged, and takes a
  // sample of the round trip. Does nothing if a later packet on the plane is already acknowledged.
  void on_delivery(Plane plane, Instant sent_at, Instant now);
  // Records that such a packet has itself drawn a response. A response returns on its trigger's
  // plane, so unlike a delivery it shows that the plane works both ways.
  void on_response(Plane plane, Instant sent_at) {
    State& state = planes_[plane];
    if (state.unanswered == 0 || sent_at < state.silent_since) return;
    state.probes.lost += sent_at > state.silent_since ? 1 : 0;
    state.unanswered = state.strikes = 0;
  }
  // Records that such a packet has drawn a NACK.
  void on_nack(Plane plane, Instant sent_at, Instant now);
  // Returns the id for the probe to carry. The id has 15 bits, because the top bit marks the probes
  // of EvSet.
  uint16_t on_probe_sent(Plane plane, Instant now);
  // This is the only call that ends a plane's avoidance.
  void on_probe_answered(uint16_t id, Instant now);

  // Returns when to probe a plane that is not avoided, and whose oldest unacknowledged packet left
  // at `waiting_since`. The wait grows while probes go unanswered.
  Instant probe_due(Plane plane, Instant waiting_since) const;
  // Returns when to probe an avoided plane, to see whether it works again.
  Instant recovery_probe_due(Plane plane) const {
    return planes_[plane].last_probe + kRevivalInterval;
  }
  // Whether the caller may send a probe before probe_due(), which it may once per round trip and
  // only after the last probe's answer. Otherwise each late answer could call forth another probe.
  bool may_probe_early(Plane plane, Instant now) const {
    const State& state = planes_[plane];
    return state.probed_through >= state.last_probe &&
           now - state.last_probe >= state.rtt.smoothed();
  }
  // Whether the plane has been probed and has not responded since.
  bool silent(Plane plane) const { return planes_[plane].unanswered > 0; }

  // Call this once each time that probe_due() is reached, before sending the probe. It counts an
  // unanswered probe against the plane if another plane has delivered a later packet. Returns true
  // if the plane has joined avoided() as a result.
  bool judge(Plane plane, Instant now);
  void avoid(Plane plane, Instant now);
  // Forgets the relapses of a plane that has carried its share for a while.
  void forgive(Plane plane) { planes_[plane].relapses = 0; }

  // Returns `wait` doubled once for each attempt. The doubling stops at 50 ms, and a `wait` that is
  // already longer is returned unchanged.
  static Duration backed_off(Duration wait, unsigned attempts);

 private:
  // An avoided plane is probed at this interval.
  static constexpr Duration kRevivalInterval = 5ms;

  struct State {
    RttEstimator rtt;
    Duration least_rtt = Duration::max();
    Instant delivered_through = kLongAgo;
    Instant last_delivery = kLongAgo;  // `delivered_through` last advanced at this time.
    Instant probed_through = kLongAgo;
    Instant probed_twice_through = kLongAgo;
    Instant last_probe = kLongAgo;
    Instant last_recovery_probe = kLongAgo;  // This is the last probe while the plane was avoided.
    Instant silent_since = kLongAgo;         // The first unanswered probe was sent at this time.
    // The first unanswered probe since the last strike was sent at this time.
    Instant unjudged_since = kNever;
    // An avoided plane does not return before this time, unless no other plane is sound.
    Instant rests_until = kLongAgo;
    ProbeCounts probes;
    uint32_t unanswered = 0;  // This counts the probes since the last response.
    // This counts the unanswered probes that traffic on another plane overtook.
    uint32_t strikes = 0;
    // This counts the times that the plane was avoided since it was last forgiven.
    uint32_t relapses = 0;
  };

  struct Probe {
    Instant sent_at = kNever;  // kNever means that no answer is expected.
    uint16_t id = 0;
    Plane plane = 0;
  };

  bool is_late(Duration round_trip, PlaneSet others) const;
  // Returns the probe that has this id, unless the probe is unknown or already answered.
  Probe take_probe(uint16_t id);

  Plane count_;
  Margins margins_;
  PlaneSet linked_;
  PlaneSet avoided_;
  PlaneSet losing_most_;
  PlaneSet limited_;
  uint16_t next_probe_id_ = 0;
  Duration least_rtt_ = Duration::max();
  // No plane waits longer than this for its first probe, however long its own round trip is.
  Duration longest_probe_wait_ = Duration::max();
  std::array<State, kMaxPlanes> planes_{};
  // These are the latest probes of the planes in use, indexed by id modulo the size. An answer to
  // an older probe is ignored.
  std::array<Probe, 64> probes_{};
};

}  // namespace mrc::path
