#pragma once

#include <array>
#include <vector>

#include "base/random.hpp"
#include "path/routing.hpp"

namespace mrc::path {

using EvIndex = uint16_t;
constexpr uint32_t kMaxEvs = 4096;

// An entropy value: one path to any peer.
struct Ev {
  wire::PathBits bits;
  Plane plane = 0;
  bool denied = false;
  EvIndex index = 0;
};

// The EVs that a device's QPs share: the same number on each plane, in random order, and then as
// many backups.
class EvProfile {
 public:
  // The routing's count is rounded up to a multiple of `planes`. In a Clos each EV is another path
  // of that reach, so there may be fewer.
  EvProfile(const Routing& routing, Plane planes, bool ipv4, Reach reach, Random& random);

  Plane planes() const { return planes_; }
  size_t size() const { return size_t{planes_} * per_plane_; }
  uint16_t per_plane_with_backups() const { return static_cast<uint16_t>(evs_.size() / planes_); }
  bool has_distinct_paths() const { return has_distinct_paths_; }
  uint16_t per_plane() const { return per_plane_; }
  const Ev& at(Plane plane, uint16_t position) const { return evs_[position * planes_ + plane]; }

 private:
  void deal_planned(const Routing& routing, Reach reach, Plane plane, Random& random);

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

  const Ev& next(PlaneSet usable) {
    last_plane_ = usable.after(last_plane_);
    return next_on(last_plane_);
  }

  const Ev& next_on(Plane plane) {
    uint16_t& position = positions_[plane];
    if (++position == profile_->per_plane()) position = 0;
    return profile_->at(plane, position);
  }

 private:
  const EvProfile* profile_;
  Plane last_plane_;
  std::array<uint16_t, kMaxPlanes> positions_{};
};

}  // namespace mrc::path
