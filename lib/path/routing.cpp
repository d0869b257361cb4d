#include "path/routing.hpp"

namespace mrc::path {
namespace {

constexpr unsigned kIndexBits = 10;
constexpr unsigned kPlaneBits = 3;
constexpr unsigned kHostRole = 3;

wire::IpAddress with_first_usid(wire::IpAddress address, const Routing& routing, unsigned usid) {
  const size_t offset = routing.usid_block_bits / 8;
  address.bytes.at(offset) = static_cast<uint8_t>(usid >> 8);
  address.bytes.at(offset + 1) = static_cast<uint8_t>(usid);
  return address;
}

}  // namespace

wire::IpAddress carrier_of_peer(const Routing& routing, const wire::IpAddress& peer) {
  const unsigned index = (peer.bytes[14] << 8 | peer.bytes[15]) & ((1U << kIndexBits) - 1);
  return with_first_usid(routing.usid_block, routing,
                         kHostRole << (kPlaneBits + kIndexBits) | index);
}

wire::IpAddress carrier_bits_of_plane(const Routing& routing, Plane plane) {
  return with_first_usid({}, routing, unsigned{plane} << kIndexBits);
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
