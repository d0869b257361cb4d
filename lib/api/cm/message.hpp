// The messages that two ends exchange over TCP to set up an rdma_cm connection. They follow
// InfiniBand's REQ, MRA, REP, RTU and REJ. docs/rdma-cm.md specifies them.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "wire/address.hpp"
#include "wire/byte_order.hpp"

namespace mrc::cm {

enum class Kind : uint8_t { kRequest = 1, kReceipt, kReply, kReady, kReject };

// These are InfiniBand's numbers, which programs see as the status of a REJECTED event.
enum class Reason : uint8_t {
  kNoListener = 8,
  kOtherLink = 12,
  kProgram = 28,
  kNotUnderstood = 31,
};

struct Message {
  static constexpr std::array<uint8_t, 4> kMagic{'M', 'R', 'C', 'M'};
  // The version also stands for the RC extension's format, and for the MPR and `max_wimm` of a
  // plain verbs QP, which both ends must share.
  static constexpr uint8_t kVersion = 1;

  // Returns the part of `private_data` that this kind of message has room for in InfiniBand.
  size_t private_size() const;

  std::array<uint8_t, 4> magic = kMagic;
  uint8_t version = kVersion;
  Kind kind{};
  Reason reason{};
  // This is an ibv_mtu.
  uint8_t path_mtu = 0;
  // This is the RDMA port that a request is for.
  wire::Be16 port{};
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry_count = 0;
  uint8_t flow_control = 0;
  uint8_t srq = 0;
  uint8_t traffic_class = 0;
  wire::Be24 qpn{};
  uint8_t ack_timeout = 0;
  wire::Be24 first_psn{};
  wire::IpAddress gid{};
  // This identifies the default device's link, and is 0 for a device with a config file.
  wire::Be64 link{};
  std::array<uint8_t, 12> reserved{};
  std::array<uint8_t, 196> private_data{};
};
static_assert(sizeof(Message) == 256);

// Assembles messages from the bytes of a TCP stream, which anyone may have sent.
class MessageReader {
 public:
  // Returns where the next bytes go. The room is never empty.
  std::span<uint8_t> room() { return std::span(bytes_).subspan(filled_); }
  // Takes `count` bytes that were put in room(), and returns a message if they complete one. Throws
  // EPROTO as soon as the bytes cannot be a valid message.
  std::optional<Message> advance(size_t count);

 private:
  std::array<uint8_t, sizeof(Message)> bytes_{};
  size_t filled_ = 0;
};

}  // namespace mrc::cm
