// A requester's wait after an RNR NAK, which says that a SEND found no receive posted.
//
// The responder does not keep such a packet. Until the oldest refused packet has been accepted, the
// requester sends no later packet, and repeats that one each time that the RNR timer has run out.
#pragma once

#include <algorithm>

#include "base/time.hpp"
#include "queues/message_queue.hpp"

namespace mrc::transport {

// A message waits at least this long for a posted receive. The peer's program competes with its
// engine for a core, so it may post later than the RNR timers of hardware NICs allow for.
constexpr Duration kLeastReceiveWait = 100ms;
// This value of `rnr_retry` means that the retries never run out.
constexpr uint8_t kEndlessRnrRetries = 7;

// Decodes min_rnr_timer. Code 2 is 20 us, the time doubles every two codes, and code 0 is the
// longest time.
constexpr Duration rnr_timer(uint8_t code) {
  if (code == 1) return 10us;
  const unsigned step = code == 0 ? 32 : code;
  return (step % 2 == 0 ? 10us : 15us) * (1 << (step / 2));
}

class RnrWait {
 public:
  void limit_retries(uint8_t rnr_retry) { retries_ = rnr_retry; }

  // Returns the oldest refused packet, or kNoPacket if no packet is waiting.
  PacketNumber refused() const { return refused_; }
  bool is_active() const { return refused_ != kNoPacket; }
  // Returns when the RNR timer runs out, or kNever if it is not running.
  Instant deadline() const { return resend_at_; }
  void on_timer(Instant now) {
    if (now >= resend_at_) resend_at_ = kNever;
  }
  // Call this when the refused packet is known to have been accepted.
  void end() {
    refused_ = kNoPacket;
    resend_at_ = kNever;
  }

  // Handles the NAK of a packet that was sent at `sent_at`. The NAK uses up a retry only if all
  // earlier requests have completed, so that the packet `is_oldest`. Returns false if the QP must
  // now fail.
  bool on_nak(PacketNumber packet, bool is_oldest, Duration timer, Instant sent_at, Instant now) {
    if (packet > refused_) return true;
    if (packet < refused_) naks_ = 0;
    refused_ = packet;
    resend_at_ = now + timer;
    if (!is_oldest || retries_ >= kEndlessRnrRetries) return true;
    if (naks_++ == 0) least_wait_ends_ = now + kLeastReceiveWait;
    if (naks_ <= retries_) return true;
    resend_at_ = std::min(resend_at_, least_wait_ends_);
    return sent_at < least_wait_ends_;
  }

 private:
  PacketNumber refused_ = kNoPacket;
  Instant resend_at_ = kNever;
  Instant least_wait_ends_ = kLongAgo;
  uint32_t naks_ = 0;
  uint8_t retries_ = kEndlessRnrRetries;
};

}  // namespace mrc::transport
