// Chooses the path for each packet that one QP sends, and tracks the health of those paths. A path
// is identified by its entropy value (EV) and lies in one plane (a port and the network behind it).
//
// The set takes the planes in turn, and on each plane the active EVs in turn. While an EV is out of
// use, a backup (a spare EV of the profile) on the same plane replaces it.
//
// A lost packet makes its EV suspect, which takes the EV out of use until a probe on it is
// answered. If losses recur or probes are lost, the EV is retired, which puts it in the state
// kAssumedBad. A retired EV returns only after an unbroken run of answered probes, so that a
// flapping link stays out of use. An EV that answers probes but goes on losing data, as behind a
// port with a small MTU, is probed more slowly each time, and so returns ever more rarely. Loss
// never takes a plane's last good EV out of use, because PlaneHealth judges whole planes. An
// operator's denial can take any EV out of use.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "path/denylist.hpp"

namespace mrc::path {

class EvSet {
 public:
  enum class State : uint8_t { kGood, kSuspect, kAssumedBad, kDenied };
  // What a call did to an EV's state, for the caller to count and report. kRestored means that a
  // retired EV is good again. A suspect EV that becomes good again gives kNone.
  enum class Change : uint8_t { kNone, kSuspected, kRetired, kRestored };

  // The set keeps a pointer to `profile`. Without `spray`, the set uses a single EV, drawn at
  // random, and ignores denials.
  EvSet(const EvProfile& profile, bool spray, Random& random);

  // Adopts the profile and denylist in `paths`. The first call may allocate a record for each EV,
  // so make that call just before the QP's first packet: a QP that never sends then stays small.
  // Until then the set ignores denials and losses. Call again whenever the profile or denylist
  // changes. The EVs keep their health unless the profile is a different object.
  void apply(const PathsToPeer& paths);
  // Whether apply() has been called.
  bool in_use() const { return in_use_; }
  const EvProfile& profile() const { return *profile_; }

  // Calls `visit` with the index and state of each EV that is not good. Backups that are not needed
  // yet may be left out.
  template <typename Visit>
  void each_not_good(Visit visit) const {
    if (std::none_of(rotations_.begin(), rotations_.end(),
                     [](const Rotation& rotation) { return rotation.irregular; }))
      return;
    for (size_t ev = 0; ev < entries_.size(); ++ev) {
      if (entries_[ev].state != State::kGood) visit(static_cast<EvIndex>(ev), entries_[ev].state);
    }
  }

  // Returns the planes that have at least one good EV. Only a denial, an empty slot or the lack of
  // `spray` leaves a plane without one.
  PlaneSet planes() const { return planes_with_evs_; }
  State state(EvIndex ev) const {
    return ev >= entries_.size() ? State::kGood : entries_[ev].state;
  }

  // Returns the EV for the next packet. `usable` must be a subset of planes(), and not be empty.
  const Ev& next(PlaneSet usable) { return next_on(next_plane(usable)); }
  // These two functions move the planes' turns on, for a caller that takes EVs with next_on().
  Plane next_plane(PlaneSet usable) { return last_plane_ = usable.after(last_plane_); }
  void set_last_plane(Plane plane) { last_plane_ = plane; }
  // Returns the next EV of `plane`, which must be in planes().
  const Ev& next_on(Plane plane) {
    Rotation& rotation = rotations_[plane];
    ++rotation.sent;
    if (++rotation.position >= rotation.end) rotation.position = 0;
    if (rotation.irregular) advance_by_weight(plane);
    return profile_->at(plane, rotation.position);
  }
  // Calls `take` with each of the next `count` EVs of `plane`.
  template <typename Take>
  void next_on(Plane plane, uint32_t count, Take take) {
    Rotation& rotation = rotations_[plane];
    for (; count > 0 && rotation.irregular; --count) take(next_on(plane));
    rotation.sent += count;
    const size_t step = profile_->planes();
    const Ev* const first = &profile_->at(plane, 0);
    const size_t end = rotation.end * step;
    size_t at = rotation.position * step;
    for (; count > 0; --count) {
      if ((at += step) >= end) at = 0;
      take(first[at]);
    }
    rotation.position = static_cast<uint16_t>(at / step);
  }

  // Handles an ECN mark on `ev` or, if `trimmed` is set, a trim, which counts double. The EV stays
  // good, but misses some of its turns, and more after each signal. It regains its turns as it is
  // used. This is the specification's SKIP state.
  void on_congestion(EvIndex ev, bool trimmed);
  // Handles the loss of a packet that was sent on `ev` at `sent_at`. The loss is ignored if the EV
  // has returned to use since then. A newly suspect EV is probed at once, or after one `round_trip`
  // for each recent failure.
  Change on_loss(EvIndex ev, Instant sent_at, Duration round_trip, Instant now);
  // Retires the EV at once, unless it is its plane's last good EV or the profile's `least_active`
  // needs it.
  Change retire(EvIndex ev, Instant now);

  // A reliability probe that the caller must send on `ev`, to test an EV that is out of use.
  struct Probe {
    const Ev* ev;
    uint16_t id;  // The id has kProbeMark set.
    // This is kRetired if the loss of the previous probe has just retired the EV.
    Change change;
  };
  // This bit tells the ids of these probes from the ids of PlaneHealth's probes.
  static constexpr uint16_t kProbeMark = 0x8000;
  // Returns the EV on which the probe with this id was sent.
  static EvIndex probed_by(uint16_t id) { return id % kMaxEvs; }
  // Returns when to call take_due_probe() next.
  Instant next_probe() const { return next_probe_; }
  // Returns the next probe to send, if a probe is due. Call this until it returns nothing.
  // `timeout` is how long to wait for an answer. `delivered_through` is the send time of the newest
  // packet known to have arrived on any path. An unanswered probe counts against its EV only if it
  // was sent by that time, because otherwise the peer itself may be silent.
  std::optional<Probe> take_due_probe(Instant delivered_through, Duration timeout, Instant now);
  Change on_probe_answered(uint16_t id, Instant now);

 private:
  static constexpr uint16_t kFullWeight = 256;

  // The health of one EV.
  struct Entry {
    // For a good EV, this is when the EV returned to use. For any other EV, this is when the EV was
    // last probed.
    Instant since = kLongAgo;
    // The next probe is due at this time.
    Instant due = kNever;
    // This was the plane's Rotation::sent when the EV returned to use. The difference since then
    // gives an estimate of the packets that the EV has carried.
    uint32_t sent_at_return = 0;
    // The EV takes weight / kFullWeight of its turns, and `credit` carries the remainder.
    uint16_t weight = kFullWeight;
    uint16_t credit = 0;
    State state = State::kGood;
    // This counts the losses that came soon after a return to use, or while the EV was suspect.
    // Enough strikes retire the EV.
    uint8_t strikes = 0;
    // This counts consecutive probes: those lost by a suspect EV, or those answered by a bad EV.
    uint8_t streak = 0;
    // This counts the returns from kAssumedBad since the EV last carried packets without loss.
    uint8_t relapses = 0;
    // This number is part of a probe's id, so that an answer to an older probe is ignored.
    uint8_t generation = 0;
    // The latest probe has not been answered.
    bool awaiting = false;
  };
  // The round robin over one plane's EVs.
  struct Rotation {
    // This counts the packets that were given an EV of the plane.
    uint32_t sent = 0;
    uint16_t position = 0;
    // The active EVs are the good EVs before this position. It moves into the backups as far as is
    // needed to keep the profile's per_plane() EVs active.
    uint16_t end = 0;
    // This counts the plane's good EVs, backups included.
    uint16_t good = 0;
    bool irregular = false;  // Some EV before `end` is out of use or has a reduced weight.
  };

  Entry& entry_at(Plane plane, uint16_t position) {
    return entries_[profile_->at(plane, position).index];
  }
  Plane plane_of(EvIndex ev) const { return static_cast<Plane>(ev % profile_->planes()); }
  // Whether losses and congestion on `ev` are recorded. The index can be out of range, because a
  // packet may have been sent under an earlier profile.
  bool tracks_health_of(EvIndex ev) const {
    return ev < entries_.size() && profile_->has_distinct_paths();
  }
  // Whether the plane and the profile's `least_active` leave enough good EVs without `ev`.
  bool can_spare(EvIndex ev) const;
  void advance_by_weight(Plane plane);
  // `due` is the time of the EV's next probe.
  void set_state(EvIndex ev, State state, Instant due);
  // Recomputes the plane's Rotation after a change of state or weight.
  void choose_active(Plane plane);

  const EvProfile* profile_;
  Plane last_plane_;
  PlaneSet planes_with_evs_;
  std::optional<EvIndex> only_;  // Without spraying, this is the only EV in use.
  bool in_use_ = false;
  std::array<Rotation, kMaxPlanes> rotations_{};
  // This is indexed by EvIndex. It stays empty while there is nothing to record: the QP sprays, no
  // EV is denied, and all of a plane's EVs take the same path.
  std::vector<Entry> entries_;
  Instant next_probe_ = kNever;
};

}  // namespace mrc::path
