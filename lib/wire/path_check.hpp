// A path check is this implementation's extension to the EV probe, which `mrc doctor --peer` uses.
// An EV probe is MRC's request that a peer answer over the path that one entropy value (EV)
// selects. The added fields follow the request's header (ERTH) and the response's header (EETH).
//
// The standard response to an EV probe is always small, so it cannot show that large frames come
// back. If a probe carries a PathCheckRequest, this implementation instead pads its response to the
// length of the probe, and describes itself in a PathCheckResponse. Other implementations ignore
// the added bytes, and send the standard response.
#pragma once

#include <array>
#include <cstdint>

#include "wire/address.hpp"
#include "wire/byte_order.hpp"
#include "wire/packet.hpp"

namespace mrc::wire {

// These four bytes tell a path check from any other bytes that may follow the header.
using PathCheckMark = std::array<uint8_t, 4>;
constexpr PathCheckMark kPathCheckMark{'M', 'R', 'C', 'p'};

struct PathCheckRequest {
  PathCheckMark mark = kPathCheckMark;
};

// Says whether the responder's port knows where to send. kOnLink means that the port has no
// gateway, and resolves each peer directly. kKnown means that the next hop's MAC address is
// configured, or that the gateway has been resolved. kGatewaySilent means that the gateway has not
// answered ARP or neighbour discovery.
enum class NextHopState : uint8_t { kOnLink, kKnown, kGatewaySilent };

struct PathCheckResponse {
  PathCheckMark mark = kPathCheckMark;
  // The responder has this many planes.
  uint8_t planes;
  // The request arrived on this plane, by the responder's numbering.
  uint8_t plane;
  NextHopState next_hop;
  uint8_t reserved;
  Be16 path_mtu;   // This is the largest path MTU that fits all of the responder's ports.
  MacAddress mac;  // This is the address of the port on which the request arrived.
};

static_assert(sizeof(PathCheckRequest) == 4 && sizeof(PathCheckResponse) == 16);

// Returns the number of bytes between the BTH and the iCRC. The packet must not be trimmed.
inline size_t body_size(const Packet& packet) {
  return static_cast<size_t>(packet.icrc - reinterpret_cast<const uint8_t*>(packet.bth + 1));
}

// Returns the Check that follows the packet's Header, or null if the packet has no path check. Pass
// Erth and PathCheckRequest for a request, or Eeth and PathCheckResponse for a response. The packet
// must not be trimmed.
template <typename Header, typename Check>
const Check* find_path_check(const Packet& packet) {
  if (body_size(packet) < sizeof(Header) + sizeof(Check)) return nullptr;
  const auto* check = reinterpret_cast<const Check*>(&packet.control<Header>() + 1);
  return check->mark == kPathCheckMark ? check : nullptr;
}

}  // namespace mrc::wire
