// An EV profile: the table of paths over which a device's QPs spray their packets.
//
// An entropy value (EV) is the header bits that select one path in one plane (a port and the
// network behind it). A generated profile has the same number of EVs on each plane, in random
// order, followed by up to as many backups. Many QPs share a profile, so each QP keeps the health
// of the EVs separately, in an EvSet.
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

// The traffic on one EV, summed over the QPs of the engine that owns the profile.
struct EvLoad {
  uint64_t packets_sent = 0;
  uint64_t packets_lost = 0;
  uint64_t trims = 0;
  uint64_t ecn_echoes = 0;
  Duration rtt{};  // The round-trip time is smoothed, and is 0 before the first sample.
};

// An entropy value. The same EV selects a path to any peer.
struct Ev {
  wire::PathBits bits;
  Plane plane = 0;
  bool denied = false;
  EvIndex index = 0;
  mutable EvLoad load;
};

class EvProfile {
 public:
  // The attributes that a controller sets on a profile.
  struct Terms {
    std::optional<uint64_t> id;  // The profile that comes from the config file has no id.
    // A QP keeps at least this many EVs in use, whatever they lose.
    uint32_t least_active = 0;
    bool reports_bad = false;
    bool reports_good = false;

    bool operator==(const Terms&) const = default;
  };

  // Generates `routing.ev_count` EVs, rounded up to a multiple of `planes`. In a Clos fabric each
  // EV is a different path of the given reach, so there may be fewer.
  EvProfile(const Routing& routing, Plane planes, bool ipv4, Reach reach, Random& random);
  // Makes a profile of exactly these EVs, with no backups. `names` must not be empty, and all the
  // EVs must need the same outer headers.
  EvProfile(const Routing& routing, Plane planes, EvFormat format, std::span<const EvName> names);

  const Terms& terms() const { return terms_; }
  void set_terms(const Terms& terms) { terms_ = terms; }
  // Returns the outer headers that explicitly listed EVs need. A generated profile returns nothing,
  // because its EVs are ORed into each peer's own header template.
  const std::optional<OuterHeaders>& outer_headers() const { return outer_headers_; }
  EvName name_of(const Ev& ev) const { return EvName::of(ev.plane, ev.bits, format_, order_); }
  // Whether the EVs have names. In a Clos fabric, the single path to a peer on the same leaf switch
  // (T0) has none.
  bool names_its_evs() const { return names_its_evs_; }
  // Whether some slots of the table are empty or hold a denied EV.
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

  void create_slots(size_t per_plane_with_backups);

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

// A round robin over a profile that ignores the health of the EVs. It takes the planes in turn, and
// on each plane the EVs in turn.
class EvRotation {
 public:
  // Each rotation starts at a random position, so that QPs do not use the same paths in step.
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
