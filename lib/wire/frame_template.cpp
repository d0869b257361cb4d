#include "wire/frame_template.hpp"

#include <cstring>

namespace mrc::wire {
namespace {

Ipv6Header ipv6_header(const Route& route, const IpAddress& destination, uint8_t next_header) {
  Ipv6Header header{};
  header.next_header = next_header;
  header.hop_limit = route.hop_limit;
  header.source = route.source;
  header.destination = destination;
  return header;
}

Ipv4Header ipv4_header(const Route& route) {
  Ipv4Header header{};
  header.version_and_length = Ipv4Header::kVersionWithoutOptions;
  header.fragment.set(Ipv4Header::kDontFragment);
  header.ttl = route.hop_limit;
  header.protocol = kProtocolUdp;
  header.source = route.source.v4();
  header.destination = route.destination.v4();
  return header;
}

}  // namespace

FrameTemplate::FrameTemplate(const Route& route)
    : ipv4_(route.destination.is_v4()), encapsulation_(route.encapsulation) {
  uint8_t size = 0;
  const auto append = [&](const auto& header) {
    std::memcpy(&bytes_[size], &header, sizeof header);
    size += sizeof header;
  };

  const uint8_t inner_protocol = ipv4_ ? kProtocolIpv4 : kProtocolIpv6;
  if (encapsulation_ == Encapsulation::kSrv6) {
    append(ipv6_header(route, route.carrier, inner_protocol));
  } else if (encapsulation_ == Encapsulation::kSrv6WithSrh) {
    append(ipv6_header(route, route.carrier, kProtocolRouting));
    Srh srh{};
    srh.next_header = inner_protocol;
    srh.extension_length = sizeof(IpAddress) / 8;
    srh.routing_type = Srh::kRoutingType;
    srh.segments_left = route.segments_left;
    append(srh);
    append(route.segment);
  }

  inner_offset_ = size;
  if (ipv4_) {
    append(ipv4_header(route));
  } else {
    append(ipv6_header(route, route.destination, kProtocolUdp));
  }

  udp_offset_ = size;
  UdpHeader udp{};
  udp.destination_port.set(route.udp_port);
  append(udp);

  Bth bth{};
  bth.p_key.set(route.p_key);
  bth.destination_qp.set(route.destination_qp);
  append(bth);
}

}  // namespace mrc::wire
