#include "path/ev_set.hpp"

#include <algorithm>

namespace mrc::path {
namespace {

constexpr uint16_t kLeastWeight = 8;
constexpr uint8_t kStrikesToRetire = 4;
// A loss is a strike against an EV that has carried fewer than kProbationPackets packets since it
// returned to use. An EV that has carried kPacketsToClearStrikes packets loses all its strikes.
constexpr uint32_t kProbationPackets = 16;
constexpr uint32_t kPacketsToClearStrikes = 48;
constexpr uint8_t kProbesLostToRetire = 3;
constexpr uint8_t kProbesToRestore = 16;
constexpr Duration kProbeInterval = 250us;
// Each relapse doubles that interval, until a return takes about a quarter of a second.
constexpr uint8_t kMostRelapses = 6;
constexpr unsigned kIndexBits = 12;

static_assert(kMaxEvs == 1 << kIndexBits);

}  // namespace

EvSet::EvSet(const EvProfile& profile, bool spray, Random& random)
    : profile_(&profile),
      last_plane_(static_cast<Plane>(random.below(profile.planes()))),
      planes_with_evs_(PlaneSet::first(profile.planes())) {
  for (Rotation& rotation : rotations_) {
    rotation.position = static_cast<uint16_t>(random.below(profile.per_plane()));
    rotation.end = profile.per_plane();
  }
  if (!spray) only_ = profile.at(last_plane_, rotations_[last_plane_].position).index;
}

void EvSet::apply(const PathsToPeer& paths) {
  const EvProfile& profile = paths.profile;
  const bool is_another = profile_ != &profile;
  if (is_another ||
      (entries_.empty() && (only_ || profile.has_distinct_paths() || !paths.allows_all()))) {
    entries_ = std::vector<Entry>(profile.all().size());
    profile_ = &profile;
    next_probe_ = kNever;
  }
  in_use_ = true;
  if (entries_.empty()) return;

  for (const Ev& ev : profile.all()) {
    const bool allowed = only_ ? ev.index == only_ : paths.allows(ev);
    Entry& entry = entries_[ev.index];
    if (allowed == (entry.state == State::kDenied))
      entry = {.state = allowed ? State::kGood : State::kDenied};
  }
  for (Plane plane = 0; plane < profile.planes(); ++plane) {
    choose_active(plane);
    // If a plane's last good EV has been denied, its suspect and bad EVs return to use, because the
    // plane has no others.
    for (uint16_t position = 0;
         rotations_[plane].good == 0 && position < profile.per_plane_with_backups(); ++position) {
      const EvIndex ev = profile.at(plane, position).index;
      if (state(ev) != State::kDenied) set_state(ev, State::kGood, kNever);
    }
    planes_with_evs_.set(plane, rotations_[plane].good > 0);
  }
}

bool EvSet::can_spare(EvIndex ev) const {
  uint32_t good = 0;
  for (const Rotation& rotation : rotations_) good += rotation.good;
  return rotations_[plane_of(ev)].good > 1 && good > profile_->terms().least_active;
}

void EvSet::choose_active(Plane plane) {
  Rotation& rotation = rotations_[plane];
  rotation.good = 0;
  rotation.irregular = false;
  for (uint16_t position = 0; position < profile_->per_plane_with_backups(); ++position) {
    const Entry& entry = entry_at(plane, position);
    const bool wanted = rotation.good < profile_->per_plane();
    if (wanted) {
      rotation.end = position + 1;
      rotation.irregular |= entry.state != State::kGood || entry.weight != kFullWeight;
    }
    rotation.good += entry.state == State::kGood ? 1 : 0;
  }
}

// Advances to the next EV whose turn it is. Each EV gets turns in proportion to its weight, which
// grows back as the EV is used.
void EvSet::advance_by_weight(Plane plane) {
  Rotation& rotation = rotations_[plane];
  for (;; rotation.position = rotation.position + 1 < rotation.end ? rotation.position + 1 : 0) {
    Entry& entry = entry_at(plane, rotation.position);
    if (entry.state != State::kGood) continue;
    entry.credit += entry.weight;
    if (entry.credit < kFullWeight) continue;
    entry.credit -= kFullWeight;
    if (entry.weight == kFullWeight) return;
    entry.weight = std::min<uint16_t>(entry.weight + 1 + rotation.end / 8, kFullWeight);
    if (entry.weight == kFullWeight) choose_active(plane);
    return;
  }
}

// The more EVs a plane has, the more seldom each is used, so the more one signal cuts its weight.
void EvSet::on_congestion(EvIndex ev, bool trimmed) {
  Rotation& rotation = rotations_[plane_of(ev)];
  if (!tracks_health_of(ev) || rotation.good < 2) return;
  const int cut = std::clamp(int{rotation.end}, 4, 24) * (trimmed ? 2 : 1);  // The unit is 1/64.
  uint16_t& weight = entries_[ev].weight;
  weight = std::max<uint16_t>(weight - (weight * cut + 63) / 64, kLeastWeight);
  rotation.irregular = true;
}

void EvSet::set_state(EvIndex ev, State state, Instant due) {
  Entry& entry = entries_[ev];
  entry.state = state;
  entry.due = due;
  entry.streak = 0;
  entry.awaiting = false;
  next_probe_ = std::min(next_probe_, due);
  choose_active(plane_of(ev));
}

EvSet::Change EvSet::retire(EvIndex ev, Instant now) {
  const bool may_go = tracks_health_of(ev) && (state(ev) == State::kSuspect ||
                                               (state(ev) == State::kGood && can_spare(ev)));
  if (!may_go) return Change::kNone;
  set_state(ev, State::kAssumedBad, now + kProbeInterval);
  return Change::kRetired;
}

EvSet::Change EvSet::on_loss(EvIndex ev, Instant sent_at, Duration round_trip, Instant now) {
  if (!tracks_health_of(ev)) return Change::kNone;
  Entry& entry = entries_[ev];
  if (entry.state == State::kSuspect)
    return ++entry.strikes >= kStrikesToRetire ? retire(ev, now) : Change::kNone;
  const Rotation& rotation = rotations_[plane_of(ev)];
  if (entry.state != State::kGood || !can_spare(ev) || sent_at < entry.since) return Change::kNone;

  const uint32_t carried =
      (rotation.sent - entry.sent_at_return) / std::min(rotation.good, profile_->per_plane());
  if (carried >= kPacketsToClearStrikes) entry.strikes = entry.relapses = 0;
  if (carried < kProbationPackets && entry.since != kLongAgo) ++entry.strikes;
  if (entry.strikes >= kStrikesToRetire) return retire(ev, now);
  set_state(ev, State::kSuspect, now + entry.strikes * round_trip);
  return Change::kSuspected;
}

std::optional<EvSet::Probe> EvSet::take_due_probe(Instant delivered_through, Duration timeout,
                                                  Instant now) {
  if (now < next_probe_) return std::nullopt;
  const auto earliest =
      std::min_element(entries_.begin(), entries_.end(),
                       [](const Entry& a, const Entry& b) { return a.due < b.due; });
  next_probe_ = earliest->due;
  if (now < next_probe_) return std::nullopt;

  Entry& entry = *earliest;
  const auto ev = static_cast<EvIndex>(earliest - entries_.begin());
  const bool peer_is_silent = entry.awaiting && delivered_through < entry.since;
  Change change = Change::kNone;
  if (entry.awaiting && !peer_is_silent) {
    entry.streak = entry.state == State::kSuspect ? entry.streak + 1 : 0;
    if (entry.streak == kProbesLostToRetire) change = retire(ev, now);
  }
  const bool hurry = entry.state == State::kSuspect && !peer_is_silent;
  const Duration last_wait = entry.due - entry.since;
  entry.due =
      now + (hurry ? timeout
                   : std::max(timeout, peer_is_silent ? std::min<Duration>(2 * last_wait, 50ms)
                                                      : kProbeInterval * (1 << entry.relapses)));
  entry.since = now;
  entry.awaiting = true;
  entry.generation = (entry.generation + 1) % 8;
  return Probe{&profile_->at(plane_of(ev), ev / profile_->planes()),
               static_cast<uint16_t>(kProbeMark | entry.generation << kIndexBits | ev), change};
}

EvSet::Change EvSet::on_probe_answered(uint16_t id, Instant now) {
  const auto ev = probed_by(id);
  if (ev >= entries_.size()) return Change::kNone;
  Entry& entry = entries_[ev];
  if (!entry.awaiting || (id >> kIndexBits) % 8 != entry.generation) return Change::kNone;
  entry.awaiting = false;
  const bool was_bad = entry.state == State::kAssumedBad;
  if (was_bad && ++entry.streak < kProbesToRestore) return Change::kNone;

  if (was_bad) {
    entry.strikes = kStrikesToRetire / 2;
    entry.relapses = std::min<uint8_t>(entry.relapses + 1, kMostRelapses);
  }
  entry.since = now;
  entry.sent_at_return = rotations_[plane_of(ev)].sent;
  set_state(ev, State::kGood, kNever);
  return was_bad ? Change::kRestored : Change::kNone;
}

}  // namespace mrc::path
