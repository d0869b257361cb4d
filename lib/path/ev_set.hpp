#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "path/denylist.hpp"

namespace mrc::path {

// One requester's EVs and their health. It takes the planes in turn, and on each its active EVs in
// turn; while one is out, a backup of the same plane stands in.
//
// A lost packet takes its EV out at once, until a probe has crossed it. If losses recur or probes
// are lost, the EV is assumed bad, and must then answer every probe for longer than a flapping
// link stays up. A plane's last EV is never taken out: that is for PlaneHealth to judge.
class EvSet {
 public:
  enum class State : uint8_t { kGood, kSuspect, kAssumedBad, kDenied };
  enum class Change : uint8_t { kNone, kSuspected, kRetired, kRestored };

  // Without `spray` it is one EV, drawn at random.
  EvSet(const EvProfile& profile, bool spray, Random& random);

  // Before the first packet, so that a QP that never sends stays small; and after that whenever the
  // paths change. It may allocate. Health is kept unless the profile is another.
  void apply(const PathsToPeer& paths);
  bool in_use() const { return in_use_; }
  const EvProfile& profile() const { return *profile_; }

  // Calls `visit` with the index and state of each EV that is not good, near enough.
  template <typename Visit>
  void each_unwell(Visit visit) const {
    if (std::none_of(walks_.begin(), walks_.end(), [](const Walk& walk) { return walk.irregular; }))
      return;
    for (size_t ev = 0; ev < entries_.size(); ++ev) {
      if (entries_[ev].state != State::kGood) visit(static_cast<EvIndex>(ev), entries_[ev].state);
    }
  }

  // Those that have an EV at all.
  PlaneSet planes() const { return planes_with_evs_; }
  State state(EvIndex ev) const {
    return ev >= entries_.size() ? State::kGood : entries_[ev].state;
  }

  const Ev& next(PlaneSet usable) {
    last_plane_ = usable.after(last_plane_);
    return next_on(last_plane_);
  }
  const Ev& next_on(Plane plane) {
    Walk& walk = walks_[plane];
    ++walk.sent;
    if (++walk.position >= walk.end) walk.position = 0;
    if (walk.irregular) pass_over_resting(plane);
    return profile_->at(plane, walk.position);
  }

  // The specification's SKIP: the EV sits out some of its turns, more after each signal.
  void on_congestion(EvIndex ev, bool trimmed);
  Change on_loss(EvIndex ev, Instant sent_at, Duration round_trip, Instant now);
  Change retire(EvIndex ev, Instant now);

  struct Probe {
    const Ev* ev;
    uint16_t id;  // has kProbeMark
    Change change;
  };
  static constexpr uint16_t kProbeMark = 0x8000;
  static EvIndex probed_by(uint16_t id) { return id % kMaxEvs; }
  Instant next_probe() const { return next_probe_; }
  // `delivered_through` is when the newest packet known to have arrived was sent: a probe is lost
  // only if the peer was there to answer it.
  std::optional<Probe> take_due_probe(Instant delivered_through, Duration timeout, Instant now);
  Change on_probe_answered(uint16_t id, Instant now);

 private:
  static constexpr uint16_t kFullWeight = 256;

  struct Entry {
    Instant since = kLongAgo;  // of a good EV, its return; of another, its last probe
    Instant due = kNever;
    uint32_t sent_at_return = 0;  // its plane's count
    uint16_t weight = kFullWeight;
    uint16_t credit = 0;
    State state = State::kGood;
    uint8_t strikes = 0;
    uint8_t streak = 0;  // of a suspect, probes lost; of a bad EV, probes answered
    uint8_t generation = 0;
    bool awaiting = false;
  };
  struct Walk {
    uint32_t sent = 0;
    uint16_t position = 0;
    uint16_t end = 0;  // the active EVs are the good ones before it
    uint16_t good = 0;
    bool irregular = false;
  };

  Entry& entry_at(Plane plane, uint16_t position) {
    return entries_[profile_->at(plane, position).index];
  }
  Plane plane_of(EvIndex ev) const { return static_cast<Plane>(ev % profile_->planes()); }
  // A packet may have left under another profile.
  bool judges(EvIndex ev) const { return ev < entries_.size() && profile_->has_distinct_paths(); }
  bool can_spare(EvIndex ev) const;
  void pass_over_resting(Plane plane);
  void set_state(EvIndex ev, State state, Instant due);
  void choose_active(Plane plane);

  const EvProfile* profile_;
  Plane last_plane_;
  PlaneSet planes_with_evs_;
  std::optional<EvIndex> only_;  // without spraying
  bool in_use_ = false;
  std::array<Walk, kMaxPlanes> walks_{};
  std::vector<Entry> entries_;  // none where all of a plane's EVs take one path
  Instant next_probe_ = kNever;
};

}  // namespace mrc::path
