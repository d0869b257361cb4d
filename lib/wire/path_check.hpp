// The fields that `mrc doctor --peer` adds to an EV probe and to its response. An EV probe is MRC's
// request that a peer answer over the path that one entropy value (EV) selects. The fields follow
// the request's header (ERTH) and the response's header (EETH).
//
// MRC's response to an EV probe is always small, so it cannot show that large frames come back. A
// probe that carries a PathCheckRequest gets a response as long as the probe, in which the
// responder describes itself. Other implementations ignore the added bytes, and answer as the
// specification says.
#pragma once

#include <array>
#include <cstdint>

#include "wire/address.hpp"
#include "wire/byte_order.hpp"
#include "wire/packet.hpp"

namespace mrc::wire {

using PathCheckMark = std::array<uint8_t, 4>;
constexpr PathCheckMark kPathCheckMark{'M', 'R', 'C', 'p'};

struct PathCheckRequest {
  PathCheckMark mark = kPathCheckMark;
};

// How a port finds the next hop to its peers.
enum class NextHopState : uint8_t { kOnLink, kKnown, kGatewaySilent };

struct PathCheckResponse {
  PathCheckMark mark = kPathCheckMark;
  uint8_t planes;
  uint8_t plane;  // The request arrived on this plane.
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

// Returns the Check that follows the packet's Header, or null if there is none.
template <typename Header, typename Check>
const Check* find_path_check(const Packet& packet) {
  if (body_size(packet) < sizeof(Header) + sizeof(Check)) return nullptr;
  const auto* check = reinterpret_cast<const Check*>(&packet.control<Header>() + 1);
  return check->mark == kPathCheckMark ? check : nullptr;
}

}  // namespace mrc::wire
