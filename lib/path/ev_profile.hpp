#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "base/time.hpp"
#include "path/ev_name.hpp"

namespace mrc::path {

using EvIndex = uint16_t;
constexpr uint32_t kMaxEvs = 4096;

// Summed over the QPs of the engine that has the profile.
struct EvLoad {
  uint64_t packets_sent = 0;
  uint64_t packets_lost = 0;
  uint64_t trims = 0;
  uint64_t ecn_echoes = 0;
  Duration rtt{};  // smoothed; 0 before the first
};

// An entropy value: one path to any peer.
struct Ev {
  wire::PathBits bits;
  Plane plane = 0;
  bool denied = false;
  EvIndex index = 0;
  mutable EvLoad load;
};

// The EVs that a device's QPs share: the same number on each plane, in random order, and then as
// many backups.
class EvProfile {
 public:
  // What a controller says of it.
  struct Terms {
    std::optional<uint64_t> id;  // nothing: it is the config file's
    uint32_t least_active = 0;
    bool reports_bad = false;
    bool reports_good = false;

    bool operator==(const Terms&) const = default;
  };

  // The routing's count is rounded up to a multiple of `planes`. In a Clos each EV is another path
  // of that reach, so there may be fewer.
  EvProfile(const Routing& routing, Plane planes, bool ipv4, Reach reach, Random& random);
  // Of these whole paths, with no backups. There must be one, and all must travel alike.
  EvProfile(const Routing& routing, Plane planes, EvFormat format, std::span<const EvName> names);

  const Terms& terms() const { return terms_; }
  void set_terms(const Terms& terms) { terms_ = terms; }
  // Nothing where its EVs fill in each peer's template.
  const std::optional<OuterHeaders>& outer_headers() const { return outer_headers_; }
  EvName name_of(const Ev& ev) const { return EvName::of(ev.plane, ev.bits, format_, order_); }
  // In a Clos, the one path to a peer on the same T0 has no name of its own.
  bool names_its_evs() const { return names_its_evs_; }
  // Whether some places hold no EV that may be used.
  bool has_gaps() const { return has_gaps_; }
  std::span<const Ev> all() const { return evs_; }

  Plane planes() const { return planes_; }
  size_t size() const { return size_t{planes_} * per_plane_; }
  uint16_t per_plane_with_backups() const { return static_cast<uint16_t>(evs_.size() / planes_); }
  bool has_distinct_paths() const { return has_distinct_paths_; }
  uint16_t per_plane() const { return per_plane_; }
  const Ev& at(Plane plane, uint16_t position) const { return evs_[position * planes_ + plane]; }

 private:
  void deal_planned(const Routing& routing, Reach reach, Plane plane, Random& random);

  void number_places(size_t per_plane_with_backups);

  Terms terms_;
  std::optional<OuterHeaders> outer_headers_;
  EvFormat format_ = EvFormat::kEntropy;
  wire::EntropyOrder order_;
  bool names_its_evs_ = true;
  bool has_gaps_ = false;
  Plane planes_;
  bool has_distinct_paths_;
  uint16_t per_plane_;
  std::vector<Ev> evs_;
};

// A blind walk through a profile: the planes in turn, and on each its EVs in turn.
class EvRotation {
 public:
  // QPs start at different places, so that they do not march in step.
  EvRotation(const EvProfile& profile, Random& random)
      : profile_(&profile), last_plane_(static_cast<Plane>(random.below(profile.planes()))) {
    for (uint16_t& position : positions_) {
      position = static_cast<uint16_t>(random.below(profile.per_plane()));
    }
  }

  void apply(const EvProfile& profile) { profile_ = &profile; }

  const Ev& next(PlaneSet usable) {
    last_plane_ = usable.after(last_plane_);
    return next_on(last_plane_);
  }

  const Ev& next_on(Plane plane) {
    uint16_t& position = positions_[plane];
    if (++position >= profile_->per_plane()) position = 0;
    return profile_->at(plane, position);
  }

 private:
  const EvProfile* profile_;
  Plane last_plane_;
  std::array<uint16_t, kMaxPlanes> positions_{};
};

}  // namespace mrc::path
