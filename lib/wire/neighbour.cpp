#include "wire/neighbour.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "wire/frame.hpp"
#include "wire/multicast.hpp"

namespace mrc::wire {
namespace {

using Bytes = std::span<const uint8_t>;
using Kind = NeighbourMessage::Kind;

constexpr uint16_t kEtherTypeArp = 0x0806;
constexpr uint8_t kProtocolIcmp = 1;
constexpr uint8_t kProtocolIcmpV6 = 58;
constexpr size_t kShortestFrame = 60;
constexpr uint8_t kNeverForwarded = 255;  // This hop limit proves that the sender is on the link.

enum class IcmpType : uint8_t {
  kEchoReplyV4 = 0,
  kEchoV4 = 8,
  kEchoV6 = 128,
  kEchoReplyV6 = 129,
  kSolicitation = 135,
  kAdvertisement = 136,
};

struct Icmp {
  IcmpType type;
  uint8_t code;
  Be16 checksum;
  Be32 rest;
};

struct Arp {
  static constexpr std::array<uint8_t, 6> kEthernetAndIpv4{0, 1, 8, 0, 6, 4};
  static constexpr uint16_t kRequest = 1;
  static constexpr uint16_t kReply = 2;

  std::array<uint8_t, 6> formats;
  Be16 operation;
  MacAddress sender_mac;
  IpAddress::V4 sender;
  MacAddress target_mac;
  IpAddress::V4 target;
};

struct Discovery {
  static constexpr uint32_t kSolicited = 1U << 30;
  static constexpr uint32_t kOverride = 1U << 29;

  Icmp icmp;
  IpAddress subject;
};

// A neighbour discovery option of the smallest size, 8 bytes.
struct Option {
  static constexpr uint8_t kSourceMac = 1;
  static constexpr uint8_t kTargetMac = 2;
  static constexpr uint8_t kExperiment = 253;

  uint8_t type;
  uint8_t length;
  std::array<uint8_t, 6> value;

  static Option of_plane(uint8_t plane) { return {kExperiment, 1, {'M', 'R', 'C', plane}}; }
  bool names_plane() const {
    return type == kExperiment && length == 1 && value == of_plane(value[3]).value;
  }
};

static_assert(sizeof(Icmp) == 8 && sizeof(Arp) == 28 && sizeof(Discovery) == 24 &&
              sizeof(Option) == 8);

template <typename Header>
const Header* take_header(Bytes& bytes) {
  if (bytes.size() < sizeof(Header)) return nullptr;
  return reinterpret_cast<const Header*>(
      std::exchange(bytes, bytes.subspan(sizeof(Header))).data());
}

template <typename Header>
Header& put_header(uint8_t*& next) {
  return *new (std::exchange(next, next + sizeof(Header))) Header{};
}

// Returns 0 if the message's checksum is correct. If the checksum field is 0, returns the value to
// store there. `over` is the IPv6 header for the pseudo-header, or null for IPv4.
uint16_t icmp_checksum(Bytes message, const Ipv6Header* over) {
  uint32_t sum = 0;
  const auto add = [&](Bytes bytes) {
    for (size_t i = 0; i < bytes.size(); ++i) sum += bytes[i] << (i % 2 == 0 ? 8 : 0);
  };
  add(message);
  if (over != nullptr) {
    add(over->source.bytes);
    add(over->destination.bytes);
    sum += message.size() + kProtocolIcmpV6;
  }
  sum = (sum & 0xFFFF) + (sum >> 16);
  return static_cast<uint16_t>(~(sum + (sum >> 16)));
}

bool read_arp(Bytes bytes, NeighbourMessage& message) {
  const auto* arp = take_header<Arp>(bytes);
  if (arp == nullptr || arp->formats != Arp::kEthernetAndIpv4) return false;
  const uint16_t operation = arp->operation.get();
  message.kind = operation == Arp::kRequest ? Kind::kSolicitation : Kind::kAdvertisement;
  message.sender = IpAddress::from_v4(arp->sender);
  message.target = IpAddress::from_v4(arp->target);
  message.sender_mac = arp->sender_mac;
  if (const auto* tag = take_header<Option>(bytes); tag != nullptr && tag->names_plane()) {
    message.plane = tag->value[3];
  }
  return operation == Arp::kRequest || operation == Arp::kReply;
}

bool read_ipv4(Bytes bytes, NeighbourMessage& message) {
  const Bytes packet = bytes;
  const auto* ip = take_header<Ipv4Header>(bytes);
  if (ip == nullptr || ip->version_and_length != Ipv4Header::kVersionWithoutOptions ||
      ip->protocol != kProtocolIcmp || ip->is_fragment() || ip->complement_sum() != 0) {
    return false;
  }
  const size_t total = ip->total_length.get();
  if (total < sizeof *ip + sizeof(Icmp) || total > packet.size()) return false;
  message.kind = Kind::kPing;
  message.sender = IpAddress::from_v4(ip->source);
  message.target = IpAddress::from_v4(ip->destination);
  message.ping = packet.first(total);
  return IcmpType{bytes[0]} == IcmpType::kEchoV4 &&
         icmp_checksum(message.ping.subspan(sizeof *ip), nullptr) == 0;
}

bool read_options(Bytes bytes, NeighbourMessage& message) {
  const uint8_t own_mac =
      message.kind == Kind::kSolicitation ? Option::kSourceMac : Option::kTargetMac;
  while (const auto* option = take_header<Option>(bytes)) {
    if (option->length == 0 || (option->length - 1U) * sizeof(Option) > bytes.size()) return false;
    if (option->type == own_mac && option->length == 1) message.sender_mac = {option->value};
    if (option->names_plane()) message.plane = option->value[3];
    bytes = bytes.subspan((option->length - 1U) * sizeof(Option));
  }
  return bytes.empty();
}

bool read_ipv6(Bytes bytes, NeighbourMessage& message) {
  const Bytes packet = bytes;
  const auto* ip = take_header<Ipv6Header>(bytes);
  if (ip == nullptr || ip->version() != 6 || ip->next_header != kProtocolIcmpV6) return false;
  const size_t size = ip->payload_length.get();
  if (size < sizeof(Icmp) || size > bytes.size() || ip->source.is_v4() || ip->destination.is_v4())
    return false;
  bytes = bytes.first(size);
  if (icmp_checksum(bytes, ip) != 0 || bytes[1] != 0) return false;

  const IcmpType type{bytes[0]};
  message.sender = ip->source;
  message.target = ip->destination;
  if (type == IcmpType::kEchoV6) {
    message.kind = Kind::kPing;
    message.ping = packet.first(sizeof *ip + size);
    return true;
  }
  const auto* discovery = take_header<Discovery>(bytes);
  const bool is_request = type == IcmpType::kSolicitation;
  if (discovery == nullptr || ip->hop_limit != kNeverForwarded || discovery->subject.is_v4() ||
      (!is_request && type != IcmpType::kAdvertisement)) {
    return false;
  }
  message.kind = is_request ? Kind::kSolicitation : Kind::kAdvertisement;
  (is_request ? message.target : message.sender) = discovery->subject;
  return read_options(bytes, message);
}

uint8_t* put_link(uint8_t* next, const Link& link, uint16_t ether_type) {
  auto& ethernet = put_header<EthernetHeader>(next);
  ethernet.destination = link.destination;
  ethernet.source = link.source;
  ethernet.ether_type.set(link.vlan == 0 ? ether_type : kEtherTypeVlan);
  if (link.vlan == 0) return next;
  auto& tag = put_header<VlanTag>(next);
  tag.control.set(link.vlan);
  tag.ether_type.set(ether_type);
  return next;
}

uint32_t padded_size(uint8_t* frame, uint8_t* end) {
  uint8_t* const padded = std::max(end, frame + kShortestFrame);
  std::fill(end, padded, 0);
  return static_cast<uint32_t>(padded - frame);
}

uint32_t write_arp(uint8_t* frame, const Link& link, const NeighbourMessage& message) {
  uint8_t* next = put_link(frame, link, kEtherTypeArp);
  auto& arp = put_header<Arp>(next);
  arp.formats = Arp::kEthernetAndIpv4;
  arp.operation.set(message.kind == Kind::kSolicitation ? Arp::kRequest : Arp::kReply);
  arp.sender_mac = link.source;
  arp.sender = message.sender.v4();
  arp.target = message.target.v4();
  if (message.kind == Kind::kAdvertisement) {
    arp.target_mac = link.destination == MacAddress::broadcast() ? link.source : link.destination;
  }
  if (message.plane) put_header<Option>(next) = Option::of_plane(*message.plane);
  return padded_size(frame, next);
}

uint32_t write_discovery(uint8_t* frame, Link link, const NeighbourMessage& message) {
  const bool is_request = message.kind == Kind::kSolicitation;
  const bool to_all = link.destination == MacAddress::broadcast();
  IpAddress destination = message.target;
  if (to_all) {
    destination = is_request ? solicited_node_group(message.target) : kAllNodes;
    link.destination = multicast_mac(destination);
  }
  uint8_t* next = put_link(frame, link, kEtherTypeIpv6);
  auto& ip = put_header<Ipv6Header>(next);
  ip.set_flow({}, 0);
  ip.next_header = kProtocolIcmpV6;
  ip.hop_limit = kNeverForwarded;
  ip.source = message.sender;
  ip.destination = destination;

  const uint8_t* const start = next;
  auto& discovery = put_header<Discovery>(next);
  discovery.icmp.type = is_request ? IcmpType::kSolicitation : IcmpType::kAdvertisement;
  if (!is_request)
    discovery.icmp.rest.set(Discovery::kOverride | (to_all ? 0 : Discovery::kSolicited));
  discovery.subject = is_request ? message.target : message.sender;
  put_header<Option>(next) = {is_request ? Option::kSourceMac : Option::kTargetMac, 1,
                              link.source.bytes};
  if (message.plane) put_header<Option>(next) = Option::of_plane(*message.plane);
  ip.payload_length.set(static_cast<uint16_t>(next - start));
  discovery.icmp.checksum.set(icmp_checksum({start, next}, &ip));
  return padded_size(frame, next);
}

}  // namespace

std::optional<NeighbourMessage> parse_neighbour(std::span<const uint8_t> frame) {
  // A reply to a longer frame might not fit in a buffer.
  if (frame.size() > kFrameCapacity - sizeof(VlanTag)) return std::nullopt;
  const auto* ethernet = take_header<EthernetHeader>(frame);
  if (ethernet == nullptr) return std::nullopt;
  NeighbourMessage message;
  message.sender_mac = ethernet->source;
  uint16_t type = ethernet->ether_type.get();
  if (const auto* tag = type == kEtherTypeVlan ? take_header<VlanTag>(frame) : nullptr) {
    message.vlan = tag->id();
    type = tag->ether_type.get();
  }
  const bool valid = (type == kEtherTypeArp && read_arp(frame, message)) ||
                     (type == kEtherTypeIpv4 && read_ipv4(frame, message)) ||
                     (type == kEtherTypeIpv6 && read_ipv6(frame, message));
  if (!valid || !message.sender.is_unicast() || !message.sender_mac.is_unicast())
    return std::nullopt;
  return message;
}

uint32_t write_neighbour(uint8_t* frame, const Link& link, const NeighbourMessage& message) {
  return message.sender.is_v4() ? write_arp(frame, link, message)
                                : write_discovery(frame, link, message);
}

uint32_t write_ping_reply(uint8_t* frame, const Link& link, const NeighbourMessage& ping) {
  constexpr uint8_t kHopLimit = 64;
  const bool v4 = ping.sender.is_v4();
  uint8_t* next = put_link(frame, link, v4 ? kEtherTypeIpv4 : kEtherTypeIpv6);
  uint8_t* const end = std::copy(ping.ping.begin(), ping.ping.end(), next);
  Ipv6Header* ipv6 = nullptr;
  if (v4) {
    auto& ip = *reinterpret_cast<Ipv4Header*>(next);
    std::swap(ip.source, ip.destination);
    ip.ttl = kHopLimit;
    ip.checksum.set(0);
    ip.checksum.set(ip.complement_sum());
  } else {
    ipv6 = reinterpret_cast<Ipv6Header*>(next);
    std::swap(ipv6->source, ipv6->destination);
    ipv6->hop_limit = kHopLimit;
  }
  next += v4 ? sizeof(Ipv4Header) : sizeof(Ipv6Header);
  auto& icmp = *reinterpret_cast<Icmp*>(next);
  icmp.type = v4 ? IcmpType::kEchoReplyV4 : IcmpType::kEchoReplyV6;
  icmp.checksum.set(0);
  icmp.checksum.set(icmp_checksum({next, end}, ipv6));
  return padded_size(frame, end);
}

}  // namespace mrc::wire
