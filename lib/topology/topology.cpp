#include "topology/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace mrc::path {

std::optional<Node> Node::parse(std::string_view name) {
  std::string text(name);
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (text.size() < 5) return std::nullopt;
  const bool is_host = text[3] == 'h';
  Node node{is_host ? Tier::kHost : static_cast<Tier>(text[4] - '0' + 1),
            static_cast<Plane>(text[1] - '0'), 0};
  std::from_chars(&text[std::min<size_t>(is_host ? 4 : 6, text.size())], text.data() + text.size(),
                  node.index);
  if (node.tier > Tier::kT2 || node.plane >= kMaxPlanes || node.name() != text) return std::nullopt;
  return node;
}

std::string Node::name_in_plane() const {
  return tier == Tier::kHost ? fmt::format("h{}", index)
                             : fmt::format("t{}.{}", static_cast<int>(tier) - 1, index);
}

std::string Node::name() const { return fmt::format("p{}.{}", plane, name_in_plane()); }

uint32_t Topology::count(Tier tier) const {
  switch (tier) {
    case Tier::kHost: return hosts;
    case Tier::kT0: return pods * t0s_per_pod;
    case Tier::kT1: return pods * clos.t1s;
    case Tier::kT2: break;
  }
  return uint32_t{clos.t1s} * clos.t2s;
}

uint32_t Topology::uplinks(Tier tier) const {
  return tier == Tier::kHost ? 1 : tier == Tier::kT0 ? clos.t1s : tier == Tier::kT1 ? clos.t2s : 0;
}

uint32_t Topology::downlinks(Tier tier) const {
  return tier == Tier::kHost ? 0
         : tier == Tier::kT0 ? hosts_per_t0
         : tier == Tier::kT1 ? t0s_per_pod
                             : pods;
}

Location Topology::location(uint32_t host) const {
  const uint32_t server = host / rails;
  const uint32_t t0 = host % rails * (count(Tier::kT0) / rails) + server / hosts_per_t0;
  return {static_cast<uint16_t>(t0 / t0s_per_pod), static_cast<uint16_t>(t0 % t0s_per_pod),
          static_cast<uint16_t>(server % hosts_per_t0)};
}

std::optional<uint32_t> Topology::host_at(Location location) const {
  if (location.pod >= pods || location.t0 >= t0s_per_pod || location.port >= hosts_per_t0)
    return std::nullopt;
  const uint32_t t0 = location.pod * t0s_per_pod + location.t0;
  const uint32_t per_rail = count(Tier::kT0) / rails;
  const uint32_t host = (t0 % per_rail * hosts_per_t0 + location.port) * rails + t0 / per_rail;
  return host < hosts ? std::optional(host) : std::nullopt;
}

wire::IpAddress Topology::address(uint32_t host) const {
  wire::IpAddress made{{0xFD, 0x00, 0x00, 'm', 'r', 'c', 0, 2}};
  const Location at = location(host);
  size_t offset = 10;
  for (const uint16_t group : {at.pod, at.t0, at.port}) {
    made.bytes[offset++] = static_cast<uint8_t>(group >> 8);
    made.bytes[offset++] = static_cast<uint8_t>(group);
  }
  return made;
}

Node Topology::upper_end(Cable cable) const {
  const auto [tier, plane, index] = cable.lower;
  if (tier == Tier::kT0) return {Tier::kT1, plane, index / t0s_per_pod * clos.t1s + cable.uplink};
  if (tier == Tier::kT1) return {Tier::kT2, plane, index % clos.t1s * clos.t2s + cable.uplink};
  const Location at = location(index);
  return {Tier::kT0, plane, at.pod * t0s_per_pod + at.t0};
}

std::optional<Cable> Topology::below(Node node, uint32_t downlink) const {
  const auto [tier, plane, index] = node;
  if (downlink >= downlinks(tier)) return std::nullopt;
  if (tier == Tier::kT1)
    return Cable{{Tier::kT0, plane, index / clos.t1s * t0s_per_pod + downlink}, index % clos.t1s};
  if (tier == Tier::kT2)
    return Cable{{Tier::kT1, plane, downlink * clos.t1s + index / clos.t2s}, index % clos.t2s};
  const auto host =
      host_at({static_cast<uint16_t>(index / t0s_per_pod),
               static_cast<uint16_t>(index % t0s_per_pod), static_cast<uint16_t>(downlink)});
  return host ? std::optional(Cable{{Tier::kHost, plane, *host}, 0}) : std::nullopt;
}

std::string Topology::name(Cable cable) const {
  return cable.lower.name() + "-" + upper_end(cable).name_in_plane();
}

std::optional<Cable> Topology::cable_named(std::string_view name) const {
  const size_t dash = name.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  const auto lower = Node::parse(name.substr(0, dash));
  const auto upper = Node::parse(std::string(name.substr(0, 3)).append(name.substr(dash + 1)));
  if (!lower || !upper || !has(*lower) || uplinks(lower->tier) == 0) return std::nullopt;
  const Cable cable{*lower, upper->index % uplinks(lower->tier)};
  return upper_end(cable) == upper ? std::optional(cable) : std::nullopt;
}

size_t Topology::cables_below(Tier tier) const {
  size_t sum = 0;
  for (int lower = 0; lower < static_cast<int>(tier); ++lower) {
    sum += size_t{count(static_cast<Tier>(lower))} * uplinks(static_cast<Tier>(lower));
  }
  return sum;
}

size_t Topology::number_of(Cable cable) const {
  const auto [tier, plane, index] = cable.lower;
  return (cables_below(tier) + size_t{index} * uplinks(tier) + cable.uplink) * planes + plane;
}

Cable Topology::cable(size_t number) const {
  const size_t in_plane = number / planes;
  const Tier tier = in_plane < cables_below(Tier::kT0)   ? Tier::kHost
                    : in_plane < cables_below(Tier::kT1) ? Tier::kT0
                                                         : Tier::kT1;
  const size_t in_tier = in_plane - cables_below(tier);
  return {
      {tier, static_cast<Plane>(number % planes), static_cast<uint32_t>(in_tier / uplinks(tier))},
      static_cast<uint32_t>(in_tier % uplinks(tier))};
}

Usid Topology::usid(Node node) const {
  using Role = Usid::Role;
  const auto with = [&](Role role, uint32_t index) {
    return Usid{role, node.plane, static_cast<uint16_t>(index)};
  };
  switch (node.tier) {
    case Tier::kHost: return with(Role::kHost, location(node.index).port);
    case Tier::kT0: return with(Role::kT0, node.index % t0s_per_pod);
    case Tier::kT1: return with(Role::kT1, node.index % clos.t1s);
    case Tier::kT2: break;
  }
  return with(Role::kT2, node.index % clos.t2s);
}

Usid Topology::usid_from_above(Node node) const {
  if (node.tier != Tier::kT1) return usid(node);
  return {Usid::Role::kPod, node.plane, static_cast<uint16_t>(node.index / clos.t1s)};
}

}  // namespace mrc::path
