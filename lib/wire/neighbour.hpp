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
  // This is the sender's own address. An advertisement says that this address is at `sender_mac`.
  IpAddress sender{};
  // This is the address to resolve or ping. In an advertisement, it is the address of the host that
  // asked, or a multicast group for an IPv6 announcement.
  IpAddress target{};
  MacAddress sender_mac{};
  // This is the plane (the number of the port) from which the message was sent. All ports of a
  // device have one IP address, so where planes share a switch, every port replies to a
  // solicitation. To tell the replies apart, this implementation names the plane in ARP's padding
  // or in an experimental IPv6 option (RFC 4727). Other hosts ignore both, and their messages have
  // no plane.
  std::optional<uint8_t> plane;
  // This is the VLAN on which the message arrived, or 0 if it was untagged.
  uint16_t vlan = 0;
  // For a ping, this is the whole IP packet, within the received frame's buffer.
  std::span<const uint8_t> ping;
};

// Returns nothing unless the frame is a valid ARP, neighbour discovery or echo request message.
std::optional<NeighbourMessage> parse_neighbour(std::span<const uint8_t> frame);

// Writes a solicitation or an advertisement to `frame`, a buffer of kFrameCapacity bytes, and
// returns the frame's size. The MAC address and VLAN come from `link`, so `message.sender_mac` and
// `message.vlan` are ignored. If `link.destination` is the broadcast address, an advertisement is
// written as an unsolicited announcement to all hosts, and IPv6 uses the proper multicast group.
uint32_t write_neighbour(uint8_t* frame, const Link& link, const NeighbourMessage& message);
// Writes the echo reply to a parsed `ping`, and returns the frame's size. The buffer of the
// received frame must still be valid.
uint32_t write_ping_reply(uint8_t* frame, const Link& link, const NeighbourMessage& ping);

}  // namespace mrc::wire
