// An EV profile: the table of paths over which a device's QPs spray their packets.
//
// An entropy value (EV) is the header bits that select one path in one plane (a port and the
// network behind it). A profile's EVs are either generated or listed by a controller. A generated
// profile has the same number of EVs on each plane, in random order, followed by up to as many
// backups, which replace EVs that fail. Many QPs share a profile, so each QP keeps the health of
// the EVs separately, in an EvSet.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "base/time.hpp"
#include "path/ev_name.hpp"

namespace mrc::path {

// An EV's index in EvProfile::all(). A probe's id has 12 bits for the index, hence kMaxEvs.
using EvIndex = uint16_t;
constexpr uint32_t kMaxEvs = 4096;

// The traffic on one EV, for reports. Each engine has its own copy of a profile, so the figures are
// sums over one engine's QPs.
struct EvLoad {
  uint64_t packets_sent = 0;
  uint64_t packets_lost = 0;
  uint64_t trims = 0;
  uint64_t ecn_echoes = 0;
  Duration rtt{};  // The round-trip time is smoothed, and is 0 before the first sample.
};

// An entropy value. An Ev names no destination, so all the QPs that share its profile can use it,
// whatever their peers.
struct Ev {
  wire::PathBits bits;
  Plane plane = 0;
  // If set, no QP may use this slot of the table: the config file denies the EV's T1, or the slot
  // is empty because another plane has more listed EVs. A Denylist can deny further EVs.
  bool denied = false;
  EvIndex index = 0;
  // QPs hold their profile as const, but still count their traffic here.
  mutable EvLoad load;
};

class EvProfile {
 public:
  // The attributes that a controller sets on a profile.
  struct Terms {
    std::optional<uint64_t> id;  // The profile that comes from the config file has no id.
    // A QP keeps at least this many EVs in use, even if those EVs lose packets.
    uint32_t least_active = 0;
    // These ask for an event for the controller when an EV is found bad, and when it is good again.
    bool reports_bad = false;
    bool reports_good = false;

    bool operator==(const Terms&) const = default;
  };

  // Generates `routing.ev_count` EVs, rounded up to a multiple of `planes`, and their backups. In a
  // Clos fabric each EV is a different path that climbs to the tier `reach`, so there are fewer EVs
  // if the fabric has too few such paths.
  EvProfile(const Routing& routing, Plane planes, bool ipv4, Reach reach, Random& random);
  // Makes a profile of exactly these EVs, with no backups. `names` must not be empty, and all the
  // EVs must need the same outer headers.
  EvProfile(const Routing& routing, Plane planes, EvFormat format, std::span<const EvName> names);

  const Terms& terms() const { return terms_; }
  void set_terms(const Terms& terms) { terms_ = terms; }
  // Returns the SRv6 encapsulation that listed EVs need. A generated profile returns nothing,
  // because its packets use the encapsulation that Routing gives.
  const std::optional<EvEncapsulation>& outer_headers() const { return outer_headers_; }
  EvName name_of(const Ev& ev) const { return EvName::of(ev.plane, ev.bits, format_, order_); }
  // Whether name_of() has meaning, so that an operator can deny an EV by name. This is false only
  // for the profile of peers on the same leaf switch (T0) of a Clos fabric, to which each plane has
  // just one path.
  bool names_its_evs() const { return names_its_evs_; }
  // Whether some slots of the table are empty or hold a denied EV.
  bool has_gaps() const { return has_gaps_; }
  // Returns every slot, backups included. The slots take the planes in turn, so the EV at a
  // position of a plane has the index position * planes() + plane.
  std::span<const Ev> all() const { return evs_; }

  Plane planes() const { return planes_; }
  // size() and per_plane() count the slots without the backups.
  size_t size() const { return size_t{planes_} * per_plane_; }
  uint16_t per_plane_with_backups() const { return static_cast<uint16_t>(evs_.size() / planes_); }
  // Whether the EVs of one plane can take different paths. They cannot if they were generated for
  // SRv6 without a Clos fabric, where nodes are joined back to back.
  bool has_distinct_paths() const { return has_distinct_paths_; }
  uint16_t per_plane() const { return per_plane_; }
  const Ev& at(Plane plane, uint16_t position) const { return evs_[position * planes_ + plane]; }

 private:
  // Generates one plane's EVs for a Clos fabric.
  void deal_planned(const Routing& routing, Reach reach, Plane plane, Random& random);

  void create_slots(size_t per_plane_with_backups);

  Terms terms_;
  std::optional<EvEncapsulation> outer_headers_;
  EvFormat format_ = EvFormat::kPortAndLabel;
  wire::EntropyOrder order_;
  bool names_its_evs_ = true;
  bool has_gaps_ = false;
  Plane planes_;
  bool has_distinct_paths_;
  uint16_t per_plane_;
  std::vector<Ev> evs_;
};

// A round robin over a profile, which takes the planes in turn, and on each plane the EVs in turn.
// Unlike EvSet, which chooses the EVs for a QP's data, it ignores the health of the EVs.
class EvRotation {
 public:
  // Each rotation starts at a random position, so that QPs do not use the same paths in step.
  EvRotation(const EvProfile& profile, Random& random)
      : profile_(&profile), last_plane_(static_cast<Plane>(random.below(profile.planes()))) {
    for (uint16_t& position : positions_) {
      position = static_cast<uint16_t>(random.below(profile.per_plane()));
    }
  }

  // Switches to another profile.
  void apply(const EvProfile& profile) { profile_ = &profile; }

  // Returns the next EV of the next plane in `usable`, which must not be empty.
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
