#include "path/routing.hpp"

#include <initializer_list>

namespace mrc::path {
namespace {

using Role = Usid::Role;

// These bits keep the UDP source port in the dynamic range.
constexpr uint16_t kPlannedPorts = 0xC000;
// A path's bits leave each role 0, because carrier_of_peer() supplies the roles.
constexpr Role kNoRole{};

}  // namespace

Usid usid_in(const wire::IpAddress& address, const Routing& routing, size_t index) {
  const size_t offset = routing.usid_block_bits / 8 + 2 * index;
  if (offset >= address.bytes.size()) return {};
  return Usid::of(static_cast<uint16_t>(address.bytes[offset] << 8 | address.bytes[offset + 1]));
}

wire::IpAddress with_usids(wire::IpAddress address, const Routing& routing,
                           std::initializer_list<Usid> usids) {
  size_t offset = routing.usid_block_bits / 8;
  for (const Usid usid : usids) {
    address.bytes.at(offset++) = static_cast<uint8_t>(usid.bits() >> 8);
    address.bytes.at(offset++) = static_cast<uint8_t>(usid.bits());
  }
  return address;
}

wire::IpAddress carrier_of_peer(const Routing& routing, const wire::IpAddress& own,
                                const wire::IpAddress& peer) {
  const Location from = Location::of(own);
  const Location to = Location::of(peer);
  const Usid host{Role::kHost, 0, to.port};
  if (!routing.clos) return with_usids(routing.usid_block, routing, {host});

  const Usid first{Role::kT0, 0, from.t0};
  const Usid last{Role::kT0, 0, to.t0};
  const Usid t1{Role::kT1, 0, 0};
  switch (reach_between(from, to)) {
    case Reach::kT0: return with_usids(routing.usid_block, routing, {first, host});
    case Reach::kT1: return with_usids(routing.usid_block, routing, {first, t1, last, host});
    case Reach::kT2: break;
  }
  return with_usids(routing.usid_block, routing,
                    {first, t1, {Role::kT2, 0, 0}, {Role::kPod, 0, to.pod}, last, host});
}

wire::IpAddress carrier_bits_of_plane(const Routing& routing, Plane plane) {
  return with_usids({}, routing, {{kNoRole, plane, 0}});
}

wire::PathBits planned_path(const Routing& routing, Reach reach, Plane plane, Uplinks uplinks) {
  // `fixed` stands for a hop whose index carrier_of_peer() supplies.
  const Usid fixed{kNoRole, plane, 0};
  const Usid t1{kNoRole, plane, uplinks.t1};
  wire::PathBits bits;
  bits.entropy = entropy_of(t1, uplinks.t2);
  bits.carrier = bits.segment =
      reach == Reach::kT0 ? with_usids({}, routing, {fixed, fixed})
      : reach == Reach::kT1
          ? with_usids({}, routing, {fixed, t1, fixed, fixed})
          : with_usids({}, routing, {fixed, t1, {kNoRole, plane, uplinks.t2}, fixed, fixed, fixed});
  return bits;
}

wire::PathBits loop_path(const Routing& routing, const wire::IpAddress& own, Plane plane,
                         std::optional<uint16_t> t1) {
  const Location at = Location::of(own);
  const Usid t0{Role::kT0, plane, at.t0};
  const Usid above{Role::kT1, plane, t1.value_or(0)};
  const Usid host{Role::kHost, plane, at.port};
  return {entropy_of(above, 0), t1 ? with_usids(routing.usid_block, routing, {t0, above, t0, host})
                                   : with_usids(routing.usid_block, routing, {t0, host})};
}

wire::Entropy entropy_of(Usid t1, uint16_t t2) {
  return {t1.bits(), static_cast<uint16_t>(kPlannedPorts | t2)};
}

Uplinks uplinks_in(wire::Entropy entropy) {
  return {Usid::of(entropy.flow_label).index, Usid::of(entropy.source_port).index};
}

const char* to_string(RoutingMode mode) {
  switch (mode) {
    case RoutingMode::kEcmp: return "ecmp";
    case RoutingMode::kStructured: return "structured";
    case RoutingMode::kSrv6: return "srv6";
  }
  return "?";
}

}  // namespace mrc::path
