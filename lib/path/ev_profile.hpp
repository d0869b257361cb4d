// An EV profile: the table of paths over which a device's QPs spray their packets.
//
// An entropy value (EV) is the header bits that select one path in one plane (a port and the
// network behind it). A profile's EVs are either generated or listed by a controller. The table has
// the same number of slots for each plane. In a generated profile, a plane's EVs are in random
// order and are followed by up to as many backups, which replace EVs that fail. Many QPs share a
// profile, so each QP keeps the health of the EVs separately, in an EvSet.
//
// In a Clos fabric, the paths to a peer depend on the tier that packets must climb to (the Reach).
// What a controller sees as one generated profile is then one EvProfile for each Reach.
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

// An entropy value. A generated Ev names no destination, so all the QPs that share its profile can
// use it, whatever their peers. A listed SRv6 address, in contrast, spells out a whole path.
struct Ev {
  wire::PathBits bits;
  Plane plane = 0;
  // If set, no QP may use this slot of the table. Either the config file denies the T1 switch on
  // the EV's path, or the slot is empty because a controller listed fewer EVs for this plane than
  // for another. A Denylist can deny further EVs, without setting this flag.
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
    // Losses never leave a QP with fewer good EVs than this, counted over all planes and with the
    // backups. Denials can.
    uint32_t least_active = 0;
    // These ask for an event for the controller when a QP gives up an EV as bad, and when the QP
    // takes the EV back.
    bool reports_bad = false;
    bool reports_good = false;

    bool operator==(const Terms&) const = default;
  };

  // Generates `routing.ev_count` EVs, rounded up to a multiple of `planes`, and their backups.
  // `planes` is the number of planes. With `ipv4` there is no flow label, so a structured EV has
  // only the UDP port's 16 bits. `reach` matters only if `routing.clos` is set. Each EV is then a
  // different path that climbs to that tier, so there are fewer EVs if the fabric has too few such
  // paths.
  EvProfile(const Routing& routing, Plane planes, bool ipv4, Reach reach, Random& random);
  // Makes a profile of exactly these EVs, with no backups. `names` must not be empty. All its EVs
  // must have a plane below `planes`, and must need the same outer headers.
  EvProfile(const Routing& routing, Plane planes, EvFormat format, std::span<const EvName> names);

  const Terms& terms() const { return terms_; }
  void set_terms(const Terms& terms) { terms_ = terms; }
  // Returns the SRv6 encapsulation that listed EVs need. A generated profile returns nothing,
  // because its packets use the encapsulation that Routing gives.
  const std::optional<EvEncapsulation>& outer_headers() const { return outer_headers_; }
  // The name of a generated EV has the format kPortAndLabel, even under SRv6.
  EvName name_of(const Ev& ev) const { return EvName::of(ev.plane, ev.bits, format_, order_); }
  // Whether an operator can deny this profile's EVs by their name_of(). This is false only for a
  // Clos fabric's profile for Reach::kT0, where each plane has just one path and the EV chooses
  // nothing.
  bool names_its_evs() const { return names_its_evs_; }
  // Whether some slots of the table are empty or hold a denied EV.
  bool has_gaps() const { return has_gaps_; }
  // Returns every slot, backups included. The slots take the planes in turn, so at(plane, position)
  // is the slot with the index position * planes() + plane.
  std::span<const Ev> all() const { return evs_; }

  Plane planes() const { return planes_; }
  // Returns the number of slots without the backups, so all() may be longer.
  size_t size() const { return size_t{planes_} * per_plane_; }
  // A plane's positions run from 0 to per_plane_with_backups() - 1. Those from per_plane() on are
  // the backups.
  uint16_t per_plane_with_backups() const { return static_cast<uint16_t>(evs_.size() / planes_); }
  // Whether the EVs of one plane can take different paths. They cannot if they were generated for
  // SRv6 without a Clos fabric, where hosts are joined back to back. Such a profile has no backups,
  // and EvSet does not track the health of its EVs.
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
// It chooses the EVs for replies and endpoint operations, whereas EvSet chooses those for a QP's
// data. A rotation ignores health and denials, so the caller must check the EV that it gets.
class EvRotation {
 public:
  // Each rotation starts at a random position, so that QPs do not use the same paths in step.
  EvRotation(const EvProfile& profile, Random& random)
      : profile_(&profile), last_plane_(static_cast<Plane>(random.below(profile.planes()))) {
    for (uint16_t& position : positions_) {
      position = static_cast<uint16_t>(random.below(profile.per_plane()));
    }
  }

  // Switches to another profile. The rotation keeps only a pointer to its profile.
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
