#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/time.hpp"

namespace mrc::runtime {

// Decides whether a poll that brought a message may return before that is acknowledged.
//
// A program that replies at once is better served if it sees the message first, and its reply
// leaves ahead of the acknowledgements. But one that stays away leaves them to the background
// thread, for milliseconds. So a program earns this by coming back promptly, and more slowly after
// each lapse.
class QuickReturn {
 public:
  static constexpr Duration kPrompt = 20us;
  static constexpr uint32_t kLeastProof = 16;

  // A poll that began at `time` brought a message. Returns whether its answers may wait.
  bool on_message(Instant time) {
    message_at_ = time;
    return answers_wait_ = prompt_returns_ >= proof_;
  }

  // The engine is about to run. Returns whether answers were waiting.
  bool on_return(Instant time) {
    if (message_at_ == kNever) return false;
    if (time - std::exchange(message_at_, kNever) < kPrompt) {
      if (++prompt_returns_ % kMostProof == 0) proof_ = kLeastProof;
    } else {
      if (answers_wait_ && prompt_returns_ < 16 * proof_) proof_ = std::min(2 * proof_, kMostProof);
      prompt_returns_ = 0;
    }
    return std::exchange(answers_wait_, false);
  }

 private:
  static constexpr uint32_t kMostProof = 4096;

  Instant message_at_ = kNever;
  uint64_t prompt_returns_ = 0;
  uint32_t proof_ = kLeastProof;
  bool answers_wait_ = false;
};

}  // namespace mrc::runtime
