#include "fabric/forwarding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "base/random.hpp"

namespace mrc::fabric {
namespace {

using path::Usid;

constexpr size_t kBlockBytes = 4;
// A trimmed frame keeps this many bytes, which include a write's timestamp even under SRv6 with a
// segment routing header (SRH).
constexpr uint32_t kTrimmedSize = 160;

// Advances the destination to its next uSID or, after its last uSID, to the SRH's next segment.
// Returns false if there is neither.
bool advance(wire::Ipv6Header& header, size_t size) {
  auto& bytes = header.destination.bytes;
  std::fill(std::shift_left(bytes.begin() + kBlockBytes, bytes.end(), 2), bytes.end(), 0);
  if (std::any_of(bytes.begin() + kBlockBytes, bytes.end(), [](uint8_t byte) { return byte != 0; }))
    return true;

  auto& srh = *reinterpret_cast<wire::Srh*>(&header + 1);
  const size_t fixed = sizeof header + sizeof srh;
  if (header.next_header != wire::kProtocolRouting || size < fixed || srh.segments_left == 0 ||
      size < fixed + srh.segments_left * sizeof(wire::IpAddress)) {
    return false;
  }
  header.destination = reinterpret_cast<const wire::IpAddress*>(&srh + 1)[--srh.segments_left];
  return true;
}

std::optional<Egress> down(const Topology& topology, Node at, uint32_t downlink) {
  const auto cable = topology.below(at, downlink);
  return cable ? std::optional(Egress{*cable, true}) : std::nullopt;
}

std::optional<Egress> up(const Topology& topology, Node at, uint32_t uplink) {
  return uplink < topology.uplinks(at.tier) ? std::optional(Egress{{at, uplink}, false})
                                            : std::nullopt;
}

std::optional<Egress> by_usid(const Fabric& fabric, Node at, wire::Ipv6Header& header,
                              size_t size) {
  const Topology& topology = fabric.topology;
  const uint16_t first = path::usid_in(header.destination, fabric.routing).bits();
  const bool is_own =
      first == topology.usid(at).bits() || first == topology.usid_from_above(at).bits();
  if (is_own && !advance(header, size)) return std::nullopt;

  const Usid next = path::usid_in(header.destination, fabric.routing);
  if (next.plane != at.plane) return std::nullopt;
  if (next.role == kAdjacencyRole) {
    const uint32_t downlinks = topology.downlinks(at.tier);
    if (!advance(header, size)) return std::nullopt;
    return next.index < downlinks ? down(topology, at, next.index)
                                  : up(topology, at, next.index - downlinks);
  }
  constexpr std::array kBelow{Usid::Role::kHost, Usid::Role::kT0, Usid::Role::kPod};
  constexpr std::array kAbove{Usid::Role::kT1, Usid::Role::kT2, Usid::Role::kT2};
  const size_t tier = static_cast<size_t>(at.tier) - 1;
  if (next.role == kBelow.at(tier)) return down(topology, at, next.index);
  return next.role == kAbove.at(tier) ? up(topology, at, next.index) : std::nullopt;
}

uint32_t choose_uplink(const Fabric& fabric, Node at, const wire::Ipv6Header& header, size_t size) {
  wire::Entropy entropy{static_cast<uint16_t>(header.flow_label()), 0};
  if (header.next_header == wire::kProtocolUdp && size >= sizeof header + sizeof(wire::UdpHeader)) {
    entropy.source_port = reinterpret_cast<const wire::UdpHeader*>(&header + 1)->source_port.get();
  }
  const uint32_t value = entropy.joined(fabric.routing.entropy_order);
  if (fabric.routing.mode == path::RoutingMode::kStructured) {
    const auto& widths = fabric.routing.hop_widths;
    return at.tier == Tier::kT0 ? value >> (32 - widths[0])
                                : value << widths[0] >> (32 - widths[1]);
  }
  using Halves = std::array<uint64_t, 2>;
  const uint64_t flow = mix(std::bit_cast<Halves>(header.source)[1] ^
                            mix(std::bit_cast<Halves>(header.destination)[1]));
  return static_cast<uint32_t>(
      mix(flow ^ value ^ uint64_t{at.index} << 34 ^ uint64_t{static_cast<uint8_t>(at.tier)} << 32));
}

std::optional<Egress> by_location(const Fabric& fabric, Node at, const wire::Ipv6Header& header,
                                  size_t size) {
  const Topology& topology = fabric.topology;
  const path::Location to = path::Location::of(header.destination);
  if (at.tier == Tier::kT2) return down(topology, at, to.pod);
  if (at.tier == Tier::kT1 && at.index / topology.clos.t1s == to.pod)
    return down(topology, at, to.t0);
  if (at.tier == Tier::kT0 && at.index == to.pod * topology.t0s_per_pod + to.t0)
    return down(topology, at, to.port);
  const uint32_t uplinks = topology.uplinks(at.tier);
  if (uplinks == 0) return std::nullopt;
  return Egress{{at, choose_uplink(fabric, at, header, size) % uplinks},
                false,
                fabric.routing.mode == path::RoutingMode::kEcmp};
}

}  // namespace

wire::Ipv6Header* ipv6_header_of(const wire::Frame& frame) {
  auto* ethernet = reinterpret_cast<wire::EthernetHeader*>(frame.data);
  const bool is_ipv6 = frame.size >= sizeof *ethernet + sizeof(wire::Ipv6Header) &&
                       ethernet->ether_type.get() == wire::kEtherTypeIpv6;
  return is_ipv6 ? reinterpret_cast<wire::Ipv6Header*>(ethernet + 1) : nullptr;
}

std::optional<Egress> forward(const Fabric& fabric, Node at, wire::Ipv6Header& header,
                              size_t size) {
  if (header.hop_limit <= 1) return std::nullopt;
  --header.hop_limit;
  const auto& block = fabric.routing.usid_block.bytes;
  if (std::equal(block.begin(), block.begin() + kBlockBytes, header.destination.bytes.begin())) {
    return by_usid(fabric, at, header, size);
  }
  return by_location(fabric, at, header, size);
}

std::vector<Node> trace(const Fabric& fabric, Node sender, const wire::IpAddress& destination) {
  struct {
    wire::Ipv6Header header;
    wire::Srh none;
  } packet{};
  packet.header.hop_limit = 16;
  packet.header.destination = destination;
  std::vector<Node> nodes{sender, fabric.topology.upper_end({sender, 0})};
  while (nodes.back().tier != Tier::kHost) {
    const auto egress = forward(fabric, nodes.back(), packet.header, sizeof packet);
    if (!egress) break;
    nodes.push_back(egress->downwards ? egress->cable.lower
                                      : fabric.topology.upper_end(egress->cable));
  }
  return nodes;
}

bool mark_congested(wire::Ipv6Header& header) {
  const wire::Ecn ecn = header.traffic_class().ecn();
  if (ecn == wire::Ecn::kNotCapable || ecn == wire::Ecn::kCongested) return false;
  header.set_flow(wire::TrafficClass::of(header.traffic_class().dscp(), wire::Ecn::kCongested),
                  header.flow_label());
  return true;
}

void trim(wire::Frame& frame, wire::Ipv6Header& header, uint8_t dscp) {
  frame.size = std::min(frame.size, kTrimmedSize);
  header.payload_length.set(
      static_cast<uint16_t>(frame.size - sizeof(wire::EthernetHeader) - sizeof header));
  header.set_flow(wire::TrafficClass::of(dscp, header.traffic_class().ecn()), header.flow_label());
}

}  // namespace mrc::fabric
