#include "path/ev_profile.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace mrc::path {
namespace {

constexpr uint16_t kFirstDynamicPort = 0xC000;

// Deals the values below `size` in random order, like cards. No value repeats until all have been
// dealt.
class Deck {
 public:
  explicit Deck(uint32_t size) : cards_(size) { std::iota(cards_.begin(), cards_.end(), 0); }

  uint32_t deal(Random& random) {
    if (left_ == 0) left_ = cards_.size();
    const uint32_t drawn = random.below(left_);
    std::swap(cards_[drawn], cards_[--left_]);
    return cards_[left_];
  }

 private:
  std::vector<uint32_t> cards_;
  size_t left_ = 0;
};

// Each hop's values are dealt from a deck of its own, which spreads a plane's EVs evenly over that
// hop's links.
class StructuredEntropy {
 public:
  StructuredEntropy(const Routing& routing, bool ipv4) : routing_(routing), ipv4_(ipv4) {
    for (const uint8_t width : routing.hop_widths) hops_.emplace_back(1U << width);
  }

  wire::Entropy deal(Random& random) {
    uint32_t value = 0;
    unsigned shift = 32;
    for (size_t hop = 0; hop < hops_.size(); ++hop) {
      shift -= routing_.hop_widths[hop];
      value |= hops_[hop].deal(random) << shift;
    }
    if (ipv4_) return {0, static_cast<uint16_t>(value >> 16)};
    return wire::Entropy::split(value, routing_.entropy_order);
  }

 private:
  const Routing& routing_;
  bool ipv4_;
  std::vector<Deck> hops_;
};

}  // namespace

EvProfile::EvProfile(const Routing& routing, Plane planes, bool ipv4, Reach reach, Random& random)
    : order_(routing.entropy_order),
      names_its_evs_(!routing.clos || reach != Reach::kT0),
      planes_(planes),
      has_distinct_paths_(routing.mode != RoutingMode::kSrv6 || routing.clos),
      per_plane_(static_cast<uint16_t>((routing.ev_count + planes - 1) / planes)) {
  uint32_t with_backups = std::min(per_plane_ * (has_distinct_paths_ ? 2U : 1U), kMaxEvs / planes);
  if (routing.clos) with_backups = std::min(with_backups, routing.clos->paths(reach));
  per_plane_ = std::min(per_plane_, static_cast<uint16_t>(with_backups));
  create_slots(with_backups);

  Deck ports(0x10000 - kFirstDynamicPort);
  for (Plane plane = 0; plane < planes; ++plane) {
    if (routing.clos) {
      deal_planned(routing, reach, plane, random);
      continue;
    }
    StructuredEntropy structured(routing, ipv4);
    for (size_t index = plane; index < evs_.size(); index += planes) {
      Ev& ev = evs_[index];
      if (routing.mode == RoutingMode::kStructured) {
        ev.bits.entropy = structured.deal(random);
        continue;
      }
      // The flow label equals the port, so that an echoed EV reads the same whichever half the peer
      // puts first.
      const auto port = static_cast<uint16_t>(kFirstDynamicPort + ports.deal(random));
      ev.bits.entropy = {port, port};
      if (routing.mode == RoutingMode::kSrv6) {
        ev.bits.carrier = ev.bits.segment = carrier_bits_of_plane(routing, plane);
      }
    }
  }
}

EvProfile::EvProfile(const Routing& routing, Plane planes, EvFormat format,
                     std::span<const EvName> names)
    : outer_headers_(names.front().outer_headers(format)),
      format_(format),
      order_(routing.entropy_order),
      planes_(planes),
      has_distinct_paths_(true) {
  std::array<uint16_t, kMaxPlanes> counts{};
  for (const EvName& name : names) ++counts[name.plane];
  per_plane_ = *std::max_element(counts.begin(), counts.end());
  create_slots(per_plane_);
  has_gaps_ = names.size() < evs_.size();
  for (Ev& ev : evs_) ev.denied = true;
  counts = {};
  for (const EvName& name : names) {
    Ev& ev = evs_[counts[name.plane]++ * planes + name.plane];
    ev.bits = name.bits(format, routing);
    ev.denied = false;
  }
}

void EvProfile::create_slots(size_t per_plane_with_backups) {
  evs_.resize(planes_ * per_plane_with_backups);
  for (size_t index = 0; index < evs_.size(); ++index) {
    evs_[index].plane = static_cast<Plane>(index % planes_);
    evs_[index].index = static_cast<EvIndex>(index);
  }
}

// Spreads a plane's EVs evenly over the T1s. The EVs through one T1 take its T2s in order, from a
// random start.
void EvProfile::deal_planned(const Routing& routing, Reach reach, Plane plane, Random& random) {
  const Clos& clos = *routing.clos;
  Deck t1s(reach >= Reach::kT1 ? clos.t1s : 1);
  std::vector<uint32_t> next_t2(clos.t1s + 1);
  for (uint32_t& t2 : next_t2) t2 = random.below(Usid::kIndexes);
  for (size_t index = plane; index < evs_.size(); index += planes_) {
    const auto t1 = static_cast<uint16_t>(t1s.deal(random));
    const auto t2 = static_cast<uint16_t>(reach == Reach::kT2 ? next_t2[t1]++ % clos.t2s : 0);
    evs_[index].bits = planned_path(routing, reach, plane, {t1, t2});
    evs_[index].denied = reach != Reach::kT0 && clos.denies(plane, t1);
    has_gaps_ |= evs_[index].denied;
  }
}

}  // namespace mrc::path
