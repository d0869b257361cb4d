// A latency heuristic. It decides whether a CQ poll that received a message may return before the
// engine has sent the message's acknowledgement (ACK).
//
// A program that replies at once gains if it sees the message first, and its reply leaves ahead of
// the ACKs. But if the program makes no further call, the ACKs wait milliseconds for the background
// thread. So ACKs are delayed only after a run of "prompt returns", in which the program calls
// libmrc again within kPrompt of a poll that received a message.
//
// A late return ends the run. If that return kept ACKs waiting, the next run must be twice as long,
// so that a program that is often late soon has no ACKs delayed. A rare late return, after a run of
// 16 times the required length or more, does not double the requirement.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/time.hpp"

namespace mrc::runtime {

class QuickReturn {
 public:
  static constexpr Duration kPrompt = 20us;
  // At least this many prompt returns in a row must precede a delayed ACK.
  static constexpr uint32_t kLeastRequiredReturns = 16;

  // A poll that began at `time` has received a message. Returns whether the ACKs may be delayed. If
  // so, the caller leaves them unsent until after the next on_return().
  bool on_message(Instant time) {
    message_at_ = time;
    return acks_delayed_ = prompt_returns_ >= required_returns_;
  }

  // Call this whenever the engine is about to run, on any thread. Returns whether delayed ACKs are
  // waiting to be sent.
  bool on_return(Instant time) {
    if (message_at_ == kNever) return false;
    if (time - std::exchange(message_at_, kNever) < kPrompt) {
      if (++prompt_returns_ % kMostRequiredReturns == 0) required_returns_ = kLeastRequiredReturns;
    } else {
      if (acks_delayed_ && prompt_returns_ < 16 * required_returns_)
        required_returns_ = std::min(2 * required_returns_, kMostRequiredReturns);
      prompt_returns_ = 0;
    }
    return std::exchange(acks_delayed_, false);
  }

 private:
  // The required run grows no longer than this, and a run of this length resets the requirement.
  static constexpr uint32_t kMostRequiredReturns = 4096;

  // This is the `time` of the last on_message(), or kNever once on_return() has followed it.
  Instant message_at_ = kNever;
  uint64_t prompt_returns_ = 0;
  uint32_t required_returns_ = kLeastRequiredReturns;
  bool acks_delayed_ = false;
};

}  // namespace mrc::runtime
