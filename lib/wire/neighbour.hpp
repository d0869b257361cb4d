// Parses and writes ARP, IPv6 neighbour discovery and ping frames. The kernel does not see the
// traffic of a DPDK port, so the device must speak these protocols itself. One NeighbourMessage
// type covers both IP versions.
#pragma once

#include <optional>
#include <span>

#include "wire/frame_template.hpp"

namespace mrc::wire {

struct NeighbourMessage {
  enum class Kind : uint8_t { kSolicitation, kAdvertisement, kPing };

  Kind kind = Kind::kSolicitation;
  IpAddress sender{};  // In a reply, this is the address that was resolved.
  IpAddress target{};  // This is the address to resolve or ping; in a reply, the requester's.
  MacAddress sender_mac{};
  // The plane (the number of the port) that sent the message. Where planes share a switch, every
  // port of a node replies, so this implementation names the plane in ARP's padding or in an
  // experimental option (RFC 4727). Other hosts ignore both.
  std::optional<uint8_t> plane;
  uint16_t vlan = 0;
  std::span<const uint8_t> ping;  // For a ping, this is the whole IP packet.
};

// Returns nothing unless the frame is a valid ARP, neighbour discovery or echo request message.
std::optional<NeighbourMessage> parse_neighbour(std::span<const uint8_t> frame);

// Both functions write a frame from `link.source` and return its size. If `link.destination` is the
// broadcast address, write_neighbour() writes a reply as an unsolicited announcement.
uint32_t write_neighbour(uint8_t* frame, const Link& link, const NeighbourMessage& message);
uint32_t write_ping_reply(uint8_t* frame, const Link& link, const NeighbourMessage& ping);

}  // namespace mrc::wire
