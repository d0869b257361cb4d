// A run of new packets that a stream sends together. They have the same operation and size, and
// neither an immediate nor AckReq. The planes take the packets in turn.
#pragma once

#include <array>
#include <span>

#include "path/ev_profile.hpp"
#include "queues/message_queue.hpp"
#include "wire/frame.hpp"

namespace mrc::transport {

struct SendRun {
  // A shorter run does not repay its preparation.
  static constexpr size_t kShortest = 4;
  static constexpr size_t kLongest = 31;

  struct Packet {
    const Message* message;
    const uint8_t* payload;
    const path::Ev* ev;
    // These are the low 32 bits of the message's index in its queue.
    uint32_t index;
    // The payload starts this far into the message.
    uint32_t offset;
  };
  // A plane has `count` packets: the one at `first`, and every `planes`th after it.
  struct Share {
    path::Plane plane;
    uint32_t first;
    uint32_t count;
  };

  std::span<const Share> used_shares() const { return {shares.data(), planes}; }

  wire::Operation operation;
  PacketNumber first;
  size_t count;
  size_t planes;
  // Each packet has this many bytes of payload, and this size for congestion control.
  uint16_t payload;
  uint16_t nominal_size;
  std::array<Share, path::kMaxPlanes> shares;
  // The packet behind the run is described too, except for its EV.
  std::array<Packet, kLongest + 1> packets;
  std::array<wire::Frame, kLongest> frames;
};

}  // namespace mrc::transport
