// Chooses the path for each packet that one QP sends, and tracks the health of those paths. A path
// is identified by its entropy value (EV) and lies in one plane (a port and the network behind it).
//
// The set takes the planes in turn, and on each plane the active EVs in turn. While an EV is out of
// use, a backup of the same plane replaces it.
//
// A lost packet makes its EV suspect, which takes the EV out of use until a probe on it is
// answered. If losses recur or probes are lost, the EV is retired (assumed bad), and must then
// answer every probe for longer than a flapping link stays up. A plane's last EV is never taken out
// of use, because PlaneHealth judges whole planes.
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
  enum class Change : uint8_t { kNone, kSuspected, kRetired, kRestored };

  // Without `spray`, the set uses a single EV, drawn at random.
  EvSet(const EvProfile& profile, bool spray, Random& random);

  // Adopts the profile and denylist in `paths`, and may allocate. Call this just before the QP's
  // first packet, so that a QP that never sends stays small, and again whenever the paths change.
  // The EVs keep their health unless the profile is a different one.
  void apply(const PathsToPeer& paths);
  bool in_use() const { return in_use_; }
  const EvProfile& profile() const { return *profile_; }

  // Calls `visit` with the index and state of each EV that is not good. As a shortcut, nothing is
  // visited if only unused backups are affected.
  template <typename Visit>
  void each_not_good(Visit visit) const {
    if (std::none_of(rotations_.begin(), rotations_.end(),
                     [](const Rotation& rotation) { return rotation.irregular; }))
      return;
    for (size_t ev = 0; ev < entries_.size(); ++ev) {
      if (entries_[ev].state != State::kGood) visit(static_cast<EvIndex>(ev), entries_[ev].state);
    }
  }

  // Returns the planes that have at least one usable EV.
  PlaneSet planes() const { return planes_with_evs_; }
  State state(EvIndex ev) const {
    return ev >= entries_.size() ? State::kGood : entries_[ev].state;
  }

  const Ev& next(PlaneSet usable) {
    last_plane_ = usable.after(last_plane_);
    return next_on(last_plane_);
  }
  const Ev& next_on(Plane plane) {
    Rotation& rotation = rotations_[plane];
    ++rotation.sent;
    if (++rotation.position >= rotation.end) rotation.position = 0;
    if (rotation.irregular) advance_by_weight(plane);
    return profile_->at(plane, rotation.position);
  }

  // Implements the specification's SKIP state: the EV misses some of its turns, and more after each
  // signal. `trimmed` means that a switch cut off a packet's payload, which counts double.
  void on_congestion(EvIndex ev, bool trimmed);
  Change on_loss(EvIndex ev, Instant sent_at, Duration round_trip, Instant now);
  Change retire(EvIndex ev, Instant now);

  struct Probe {
    const Ev* ev;
    uint16_t id;  // The id has kProbeMark set.
    Change change;
  };
  static constexpr uint16_t kProbeMark = 0x8000;
  static EvIndex probed_by(uint16_t id) { return id % kMaxEvs; }
  Instant next_probe() const { return next_probe_; }
  // Returns the next probe to send, if one is due. `delivered_through` is the send time of the
  // newest packet known to have arrived. An earlier probe counts as lost only if that time shows
  // that the peer was there to answer.
  std::optional<Probe> take_due_probe(Instant delivered_through, Duration timeout, Instant now);
  Change on_probe_answered(uint16_t id, Instant now);

 private:
  static constexpr uint16_t kFullWeight = 256;

  struct Entry {
    // For a good EV, this is when it returned to use. For any other, this is when it was last
    // probed.
    Instant since = kLongAgo;
    // The next probe is due at this time.
    Instant due = kNever;
    uint32_t sent_at_return = 0;  // This was the plane's `sent` when the EV returned to use.
    // The EV takes weight / kFullWeight of its turns, and `credit` carries the remainder.
    uint16_t weight = kFullWeight;
    uint16_t credit = 0;
    State state = State::kGood;
    // This counts the losses that came soon after a return to use, or while the EV was suspect.
    uint8_t strikes = 0;
    // This counts consecutive probes: those lost by a suspect EV, or those answered by a bad EV.
    uint8_t streak = 0;
    uint8_t generation = 0;
    bool awaiting = false;
  };
  // The round robin over one plane's EVs.
  struct Rotation {
    uint32_t sent = 0;
    uint16_t position = 0;
    uint16_t end = 0;  // The active EVs are the good EVs before this position.
    uint16_t good = 0;
    bool irregular = false;  // Some EV before `end` is out of use or has a reduced weight.
  };

  Entry& entry_at(Plane plane, uint16_t position) {
    return entries_[profile_->at(plane, position).index];
  }
  Plane plane_of(EvIndex ev) const { return static_cast<Plane>(ev % profile_->planes()); }
  // The index can be out of range, because a packet may have been sent under an earlier profile.
  bool tracks_health_of(EvIndex ev) const {
    return ev < entries_.size() && profile_->has_distinct_paths();
  }
  bool can_spare(EvIndex ev) const;
  void advance_by_weight(Plane plane);
  void set_state(EvIndex ev, State state, Instant due);
  void choose_active(Plane plane);

  const EvProfile* profile_;
  Plane last_plane_;
  PlaneSet planes_with_evs_;
  std::optional<EvIndex> only_;  // Without spraying, this is the only EV in use.
  bool in_use_ = false;
  std::array<Rotation, kMaxPlanes> rotations_{};
  std::vector<Entry> entries_;  // This stays empty if all of a plane's EVs take the same path.
  Instant next_probe_ = kNever;
};

}  // namespace mrc::path
