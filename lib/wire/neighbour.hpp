// Parses and writes ARP, IPv6 neighbour discovery and ping frames. The kernel does not see the
// traffic of a DPDK port, so the device must speak these protocols itself. One NeighbourMessage
// type covers both IP versions.
#pragma once

#include <optional>
#include <span>

#include "wire/frame_template.hpp"

namespace mrc::wire {

struct NeighbourMessage {
  // A solicitation is an ARP request or a neighbour solicitation, and an advertisement is the reply
  // to either. A ping is an ICMP echo request.
  enum class Kind : uint8_t { kSolicitation, kAdvertisement, kPing };

  Kind kind = Kind::kSolicitation;
  // The sender's own address. In an advertisement, this is the address that was asked for.
  IpAddress sender{};
  // The address to resolve or ping. In an advertisement, this is the address of the host that
  // asked.
  IpAddress target{};
  MacAddress sender_mac{};
  // The plane (the number of the port) from which the message was sent. All ports of a device have
  // one IP address, so where planes share a switch, every port replies to a solicitation. To tell
  // the replies apart, this implementation names the plane in ARP's padding or in an experimental
  // IPv6 option (RFC 4727). Other hosts ignore both, and their messages have no plane.
  std::optional<uint8_t> plane;
  // 0 means untagged.
  uint16_t vlan = 0;
  std::span<const uint8_t> ping;  // For a ping, this is the whole IP packet.
};

// Returns nothing unless the frame is a valid ARP, neighbour discovery or echo request message.
std::optional<NeighbourMessage> parse_neighbour(std::span<const uint8_t> frame);

// Writes a solicitation or an advertisement to `frame`, and returns the frame's size. The MAC
// address that is announced is `link.source`, not `message.sender_mac`. If `link.destination` is
// the broadcast address, an advertisement is written as an unsolicited announcement to all hosts.
uint32_t write_neighbour(uint8_t* frame, const Link& link, const NeighbourMessage& message);
// Writes the echo reply to a parsed `ping`, and returns the frame's size. The buffer of the
// received frame must still be valid.
uint32_t write_ping_reply(uint8_t* frame, const Link& link, const NeighbourMessage& ping);

}  // namespace mrc::wire
