#include "mrc/decode/network_dissector.hpp"

#include <pcap/dlt.h>

#include "mrc/decode/encapsulation_headers.hpp"

namespace mrc::cli {
namespace {

// The walk is recursive, so its depth needs a limit. No real frame comes near this one.
constexpr size_t kMostLayers = 64;

}  // namespace

Verdict NetworkDissector::from_link(int link_type) {
  switch (link_type) {
    case DLT_EN10MB: return ethernet();
    case DLT_LINUX_SLL: return cooked<encapsulation::Sll>();
    case DLT_LINUX_SLL2: return cooked<encapsulation::Sll2>();
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6: return by_ip_version();
    case DLT_NULL:
    case DLT_LOOP:
      // The header is an address family, whose value and byte order depend on the capturing host.
      if (!cursor_.skip(sizeof(uint32_t))) return Verdict::kTruncated;
      add_layer("loopback");
      return by_ip_version();
    default: return Verdict::kUnknownLinkType;
  }
}

template <typename Header>
Verdict NetworkDissector::cooked() {
  const Header* header = nullptr;
  if (!cursor_.take(header)) return Verdict::kTruncated;
  const uint16_t protocol = header->protocol.get();
  if constexpr (std::is_same_v<Header, encapsulation::Sll2>) {
    add_layer("sll", {{"ifindex", header->interface_index.get()},
                      {"packet_type", header->packet_type},
                      {"protocol", protocol}});
  } else {
    add_layer("sll", {{"packet_type", header->packet_type.get()}, {"protocol", protocol}});
  }
  return protocol == encapsulation::kCookedEthernet ? ethernet() : by_ether_type(protocol);
}

Verdict NetworkDissector::ethernet() {
  packet_ = {};
  if (!take_layer("eth", packet_.ethernet)) return Verdict::kTruncated;
  return by_ether_type(packet_.ethernet->ether_type.get());
}

Verdict NetworkDissector::by_ether_type(uint16_t type) {
  using namespace encapsulation;
  if (frame_.layers.size() > kMostLayers) return malformed("the frame has too many headers");
  switch (type) {
    case wire::kEtherTypeIpv4: return ipv4();
    case wire::kEtherTypeIpv6: return ipv6();
    case wire::kEtherTypeVlan:
    case kEtherTypeServiceVlan:
    case kEtherTypeOldQinQ: return vlan();
    case kEtherTypeVnTag: return port_extender_tag("vntag", 4);
    case kEtherTypeETag: return port_extender_tag("etag", 6);
    case kEtherTypeMpls:
    case kEtherTypeMplsMulticast: return mpls();
    case kEtherTypeEthernet: return ethernet();
    default: return Verdict::kNotMrc;
  }
}

Verdict NetworkDissector::vlan() {
  const wire::VlanTag* tag = nullptr;
  if (!take_layer("vlan", tag)) return Verdict::kTruncated;
  packet_.vlan = tag;
  return by_ether_type(tag->ether_type.get());
}

Verdict NetworkDissector::port_extender_tag(const char* name, size_t size) {
  const wire::Be16* type = nullptr;
  if (!cursor_.skip(size) || !cursor_.take(type)) return Verdict::kTruncated;
  add_layer(name);
  return by_ether_type(type->get());
}

Verdict NetworkDissector::mpls() {
  const encapsulation::MplsLabel* entry = nullptr;
  if (!cursor_.take(entry)) return Verdict::kTruncated;
  add_layer("mpls", {{"label", entry->label()}});
  if (!entry->is_last()) return by_ether_type(encapsulation::kEtherTypeMpls);
  // MPLS does not name its payload, so the first bits must tell. What is not IP is taken for an
  // Ethernet pseudowire, whose optional control word starts with 16 zeros.
  const auto* start = cursor_.peek<wire::Be16>();
  if (start == nullptr) return Verdict::kTruncated;
  if (start->get() >> 12 == 4 || start->get() >> 12 == 6) return by_ip_version();
  if (start->get() == 0 && !cursor_.skip(sizeof(uint32_t))) return Verdict::kTruncated;
  return ethernet();
}

Verdict NetworkDissector::by_ip_version() {
  const auto* first = cursor_.peek<uint8_t>();
  if (first == nullptr) return Verdict::kTruncated;
  if (*first >> 4 == 4) return ipv4();
  return *first >> 4 == 6 ? ipv6() : Verdict::kNotMrc;
}

Verdict NetworkDissector::ipv4() {
  if (!take_layer("ipv4", packet_.ipv4)) return Verdict::kTruncated;
  const wire::Ipv4Header& header = *packet_.ipv4;
  const size_t size = (header.version_and_length & 0xFU) * size_t{4};
  if (header.version_and_length >> 4 != 4) return malformed("the IP version is wrong");
  if (size < sizeof header) return malformed("the IPv4 header's length is too small");
  source_ = wire::IpAddress::from_v4(header.source);
  traffic_class_ = header.traffic_class;
  payload_size_ = std::max<size_t>(header.total_length.get(), size) - size;
  has_options_ = size > sizeof header;
  if (!cursor_.skip(size - sizeof header)) return Verdict::kTruncated;
  // With segmentation offload, a sender's own capture may show the length 0.
  if (header.total_length.get() < size) payload_size_ = cursor_.left();
  if (header.is_fragment()) note_fragment((header.fragment.get() & 0x1FFF) == 0);
  return by_protocol(header.protocol);
}

Verdict NetworkDissector::ipv6() {
  const wire::Ipv6Header* header = nullptr;
  if (!take_layer("ipv6", header)) return Verdict::kTruncated;
  // A first IPv6 header counts as SRv6's outer header, until a UDP header proves it to be the
  // packet's own.
  const bool is_own = packet_.outer != nullptr || header->next_header == wire::kProtocolUdp;
  (is_own ? packet_.ipv6 : packet_.outer) = header;
  if (header->version() != 6) return malformed("the IP version is wrong");
  source_ = header->source;
  traffic_class_ = header->traffic_class();
  payload_size_ = header->payload_length.get();
  has_options_ = false;
  return by_protocol(header->next_header);
}

Verdict NetworkDissector::by_protocol(uint8_t protocol) {
  using namespace encapsulation;
  if (frame_.layers.size() > kMostLayers) return malformed("the frame has too many headers");
  switch (protocol) {
    case wire::kProtocolUdp: return udp();
    case wire::kProtocolIpv4:
    case wire::kProtocolIpv6: return ip_in_ip(protocol);
    case kProtocolAuthentication: return ip_extension(protocol);
    case kProtocolHopByHop:
    case wire::kProtocolRouting:
    case kProtocolFragment:
    case kProtocolDestinationOptions:
      return packet_.ipv4 == nullptr ? ip_extension(protocol) : Verdict::kNotMrc;
    case kProtocolGre: enter_tunnel("GRE"); return gre();
    case kProtocolMpls: enter_tunnel("MPLS"); return mpls();
    case kProtocolEthernet: enter_tunnel("Ethernet-in-IP"); return ethernet();
    default: return Verdict::kNotMrc;
  }
}

Verdict NetworkDissector::ip_extension(uint8_t protocol) {
  using namespace encapsulation;
  const auto* header = cursor_.peek<IpExtension>();
  if (header == nullptr) return Verdict::kTruncated;
  has_options_ = true;
  if (protocol == wire::kProtocolRouting &&
      cursor_.peek<wire::Srh>()->routing_type == wire::Srh::kRoutingType) {
    return srh();
  }
  size_t size = sizeof *header;
  if (protocol != kProtocolFragment) {
    size += header->length * size_t{protocol == kProtocolAuthentication ? 4U : 8U};
  }
  if (!skip_payload(size)) return Verdict::kTruncated;
  add_layer("ip_extension", {{"protocol", protocol}, {"next_header", header->next_header}});
  if (protocol == kProtocolFragment && (header->fragment.get() & 0xFFF9) != 0) {
    note_fragment(header->fragment.get() >> 3 == 0);
  }
  return by_protocol(header->next_header);
}

Verdict NetworkDissector::srh() {
  const auto* header = cursor_.peek<wire::Srh>();
  if (!skip_payload(header->size())) return Verdict::kTruncated;
  if (sizeof *header + header->segment_count() * sizeof(wire::IpAddress) > header->size()) {
    return malformed("the SRH is too short for its segments");
  }
  frame_.layers.push_back({"srh", header});
  packet_.srh = header;
  return by_protocol(header->next_header);
}

Verdict NetworkDissector::ip_in_ip(uint8_t protocol) {
  if (packet_.ipv4 != nullptr) {
    enter_tunnel("IP-in-IP");
  } else {
    // Of three nested headers, the second is the outer header of SRv6, and the first is a tunnel.
    if (packet_.ipv6 != nullptr) {
      frame_.tunnels.push_back({"IP-in-IP", packet_.outer->source});
      if (static_cast<const void*>(packet_.srh) < packet_.ipv6) packet_.srh = nullptr;
      packet_.outer = std::exchange(packet_.ipv6, nullptr);
    }
    outer_is_cut_ = payload_size_ > cursor_.left();
    leave_ip_header();
  }
  return protocol == wire::kProtocolIpv4 ? ipv4() : ipv6();
}

Verdict NetworkDissector::udp() {
  using namespace encapsulation;
  if (packet_.ipv4 == nullptr && packet_.ipv6 == nullptr) std::swap(packet_.ipv6, packet_.outer);
  if (!take_layer("udp", packet_.udp)) return Verdict::kTruncated;
  payload_size_ -= std::min(payload_size_, sizeof(wire::UdpHeader));
  const uint16_t port = packet_.udp->destination_port.get();
  if (port == dialect_.udp_port || port == dialect_.second_udp_port) {
    settle_own_ip_header();
    return Verdict::kOk;
  }
  switch (port) {
    case kUdpPortVxlan:
    case kUdpPortLinuxVxlan:
    case kUdpPortVxlanGpe: enter_tunnel("VXLAN"); return vxlan(port == kUdpPortVxlanGpe);
    case kUdpPortGeneve: enter_tunnel("Geneve"); return geneve();
    case kUdpPortGre: enter_tunnel("GRE"); return gre();
    case kUdpPortMpls: enter_tunnel("MPLS"); return mpls();
    default: return Verdict::kNotMrc;
  }
}

Verdict NetworkDissector::gre() {
  using namespace encapsulation;
  const Gre* header = nullptr;
  if (!cursor_.take(header)) return Verdict::kTruncated;
  if (header->has(Gre::kRoutingAndVersion)) return Verdict::kNotMrc;
  const uint16_t protocol = header->protocol.get();
  Layer::Fields fields{{"protocol", protocol}};
  if (header->has(Gre::kHasChecksum) && !cursor_.skip(sizeof(uint32_t))) return Verdict::kTruncated;
  for (const auto& [flag, name] :
       {std::pair{Gre::kHasKey, "key"}, std::pair{Gre::kHasSequence, "sequence"}}) {
    if (!header->has(flag)) continue;
    const Be32* word = nullptr;
    if (!cursor_.take(word)) return Verdict::kTruncated;
    fields.emplace_back(name, word->get());
  }
  add_layer("gre", std::move(fields));

  if (protocol == kEtherTypeMellanoxMirror) {
    if (!cursor_.skip(kMellanoxMirrorSize)) return Verdict::kTruncated;
    add_layer("mellanox_mirror");
    return ethernet();
  }
  if (protocol != kEtherTypeErspan && protocol != kEtherTypeErspan3) return by_ether_type(protocol);
  frame_.tunnels.back().name = "ERSPAN";
  // Only GRE's sequence number tells type II from type I.
  if (protocol == kEtherTypeErspan3 || header->has(Gre::kHasSequence)) return erspan();
  add_layer("erspan", {{"type", 1}});
  return ethernet();
}

Verdict NetworkDissector::erspan() {
  using namespace encapsulation;
  const Erspan* header = nullptr;
  const Erspan3Tail* tail = nullptr;
  if (!cursor_.take(header)) return Verdict::kTruncated;
  if (header->type() != 2 && header->type() != 3) return Verdict::kNotMrc;
  if (header->type() == 3 && !(cursor_.take(tail) && cursor_.skip(tail->subheader_size()))) {
    return Verdict::kTruncated;
  }
  add_layer("erspan", {{"type", header->type()},
                       {"session", header->session()},
                       {"vlan", header->vlan()},
                       {"truncated", header->truncated()}});
  if (tail == nullptr || tail->frame_type() == Erspan3Tail::kEthernetFrame) return ethernet();
  return tail->frame_type() == Erspan3Tail::kIpPacket ? by_ip_version() : Verdict::kNotMrc;
}

Verdict NetworkDissector::vxlan(bool is_gpe) {
  using encapsulation::Vxlan;
  const Vxlan* header = nullptr;
  if (!cursor_.take(header)) return Verdict::kTruncated;
  add_layer("vxlan", {{"vni", header->vni.get()}});
  if (!is_gpe || (header->flags & Vxlan::kHasNextProtocol) == 0) return ethernet();
  switch (header->next_protocol) {
    case Vxlan::kIpv4: return ipv4();
    case Vxlan::kIpv6: return ipv6();
    case Vxlan::kEthernet: return ethernet();
    default: return Verdict::kNotMrc;
  }
}

Verdict NetworkDissector::geneve() {
  const encapsulation::Geneve* header = nullptr;
  if (!cursor_.take(header)) return Verdict::kTruncated;
  if (header->version() != 0) return Verdict::kNotMrc;
  if (!cursor_.skip(header->options_size())) return Verdict::kTruncated;
  add_layer("geneve", {{"vni", header->vni.get()}, {"protocol", header->protocol.get()}});
  return by_ether_type(header->protocol.get());
}

template <typename Header>
bool NetworkDissector::take_layer(const char* name, const Header*& header) {
  if (!cursor_.take(header)) return false;
  frame_.layers.push_back({name, header});
  return true;
}

void NetworkDissector::add_layer(const char* name, Layer::Fields fields) {
  frame_.layers.push_back({name, std::move(fields)});
}

bool NetworkDissector::skip_payload(size_t size) {
  payload_size_ -= std::min(payload_size_, size);
  return cursor_.skip(size);
}

void NetworkDissector::note_fragment(bool is_first) {
  is_fragment_ = true;
  // Only the first fragment has headers.
  if (!is_first) cursor_.limit_to(0);
}

wire::Trim NetworkDissector::trim_of(wire::TrafficClass traffic_class) const {
  if (traffic_class.dscp() == dialect_.dscp_trimmed_last_hop) return wire::Trim::kLastHop;
  return traffic_class.dscp() == dialect_.dscp_trimmed ? wire::Trim::kInFabric : wire::Trim::kNone;
}

// The length fields of a trimmed packet cannot be trusted, so they set no limit.
void NetworkDissector::leave_ip_header() {
  if (trim_of(traffic_class_) == wire::Trim::kNone) cursor_.limit_to(payload_size_);
}

void NetworkDissector::enter_tunnel(const char* name) {
  leave_ip_header();
  frame_.tunnels.push_back({name, source_});
  packet_ = {.ethernet = packet_.ethernet, .vlan = packet_.vlan};
  outer_is_cut_ = false;
}

// Applies the device's rules to the IP header that has turned out to be the MRC packet's own.
void NetworkDissector::settle_own_ip_header() {
  const wire::TrafficClass outermost =
      packet_.outer != nullptr ? packet_.outer->traffic_class() : traffic_class_;
  packet_.trim = trim_of(outermost);
  packet_.congested =
      outermost.ecn() == wire::Ecn::kCongested || traffic_class_.ecn() == wire::Ecn::kCongested;
  if (packet_.trim == wire::Trim::kNone) {
    cursor_.limit_to(payload_size_);
    if (outer_is_cut_ || is_fragment_) fault_ = Verdict::kTruncated;
    // A first fragment's IP length covers only that fragment, but its UDP length covers them all.
    if (is_fragment_) {
      payload_size_ = std::max<size_t>(packet_.udp->length.get(), sizeof(wire::UdpHeader)) -
                      sizeof(wire::UdpHeader);
    }
    if (has_options_) frame_.why_unchecked = "it is undefined with IP options or extension headers";
  }
  if (packet_.ipv4 == nullptr || has_options_) return;
  if (packet_.ipv4->total_length.get() < sizeof(wire::Ipv4Header)) {
    fault_ = malformed("the IPv4 length is too small");
  } else if (packet_.ipv4->complement_sum() != 0) {
    fault_ = malformed("the IPv4 checksum is wrong");
  }
}

Verdict NetworkDissector::malformed(const char* why) {
  frame_.why_unchecked = why;
  return Verdict::kMalformed;
}

}  // namespace mrc::cli
