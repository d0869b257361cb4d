// ARP, IPv6 neighbour discovery and ping: what a host must speak on an ordinary network.
#pragma once

#include <optional>
#include <span>

#include "wire/frame_template.hpp"

namespace mrc::wire {

struct NeighbourMessage {
  enum class Kind : uint8_t { kQuestion, kAnswer, kPing };

  Kind kind = Kind::kQuestion;
  IpAddress sender{};  // of an answer: the address that it is about
  IpAddress target{};  // what is asked for or pinged; of an answer, who asked
  MacAddress sender_mac{};
  // Where planes share a switch, every port of a node answers. Ours say which plane they are: in
  // ARP's padding, or in an experimental option (RFC 4727), both of which other hosts skip.
  std::optional<uint8_t> plane;
  uint16_t vlan = 0;
  std::span<const uint8_t> ping;  // the whole IP packet
};

// Nothing unless the frame is a sound message of these kinds.
std::optional<NeighbourMessage> parse_neighbour(std::span<const uint8_t> frame);

// These write a frame from `link.source`, and return its size. With a broadcast destination an
// answer is an announcement to all.
uint32_t write_neighbour(uint8_t* frame, const Link& link, const NeighbourMessage& message);
uint32_t write_ping_reply(uint8_t* frame, const Link& link, const NeighbourMessage& ping);

}  // namespace mrc::wire
