#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/time.hpp"

namespace mrc::runtime {

// Decides whether a poll should keep the engine running for a moment, though it has a completion.
//
// Many verbs programs write, poll for the completion, and then watch memory for the peer's answer
// without making a call. A background thread needs tens of microseconds to place that answer; the
// poll needs none. So a poll lingers, but only once an answer has come while the program made no
// calls, and ever more rarely while answers come too late.
//
// `messages` is always the number of messages that the device has received.
class Linger {
 public:
  static constexpr Duration kLongestSilence = 200us;
  static constexpr Duration kLongest = 5ms;

  void on_post(uint64_t messages) {
    if (std::exchange(left_unanswered_, false)) watches_memory_ = messages != messages_at_post_;
    messages_at_post_ = messages;
  }
  void on_poll() { left_unanswered_ = false; }

  bool answered(uint64_t messages) const { return messages != messages_at_post_; }
  bool program_watches_memory() const { return watches_memory_; }

  // The last request has completed, with no answer yet. Returns whether to wait for one.
  bool begin() {
    left_unanswered_ = true;
    if (!watches_memory_) return false;
    if (turns_to_skip_ == 0) return true;
    --turns_to_skip_;
    return false;
  }
  void on_answered_in_time() {
    left_unanswered_ = false;
    penalty_ = 0;
  }
  void on_timed_out() {
    turns_to_skip_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kMostSkipped);
  }

 private:
  static constexpr unsigned kMostSkipped = 255;

  uint64_t messages_at_post_ = 0;
  bool left_unanswered_ = false;  // and the program has not polled since
  bool watches_memory_ = false;
  unsigned turns_to_skip_ = 0;
  unsigned penalty_ = 0;
};

}  // namespace mrc::runtime
