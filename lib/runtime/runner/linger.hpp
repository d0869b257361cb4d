// A latency heuristic. It decides whether a CQ poll that already has a completion should "linger":
// keep running the engine for a moment before it returns.
//
// Many verbs programs write, poll for the completion, and then watch memory for the peer's reply
// without making a call. The background thread needs tens of microseconds to place that reply,
// while a lingering poll places it at once. A program that works otherwise would just lose time, so
// polls linger only if the program seems to watch memory. The sign of that is a reply that arrived
// after a completion and before the next post, while the program did not poll. Each time that
// lingering ends without a reply, more of the following polls skip it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/time.hpp"

namespace mrc::runtime {

// In every function, `messages` is the number of messages that the engine has received so far. Any
// message that arrives after a post counts as the reply to that post.
class Linger {
 public:
  // A poll stops lingering after kLongestSilence without a frame, or after kLongest in all.
  static constexpr Duration kLongestSilence = 200us;
  static constexpr Duration kLongest = 5ms;

  // Call these two when the program posts a send, and when a CQ poll runs the engine.
  void on_post(uint64_t messages) {
    if (std::exchange(left_unanswered_, false)) watches_memory_ = messages != messages_at_post_;
    messages_at_post_ = messages;
  }
  void on_poll() { left_unanswered_ = false; }

  // Returns whether a reply has arrived since the last post.
  bool answered(uint64_t messages) const { return messages != messages_at_post_; }
  bool program_watches_memory() const { return watches_memory_; }

  // Call this when the last request has completed and no reply has come. Returns whether to linger.
  bool begin() {
    left_unanswered_ = true;
    if (!watches_memory_) return false;
    if (polls_to_skip_ == 0) return true;
    --polls_to_skip_;
    return false;
  }
  // These two report how the lingering that begin() advised has ended.
  void on_answered_in_time() {
    left_unanswered_ = false;
    backoff_ = 0;
  }
  void on_timed_out() {
    polls_to_skip_ = backoff_;
    backoff_ = std::min(2 * backoff_ + 1, kMostSkipped);
  }

 private:
  static constexpr unsigned kMostSkipped = 255;

  uint64_t messages_at_post_ = 0;
  // The last request completed without a reply, and the program has not polled since.
  bool left_unanswered_ = false;
  bool watches_memory_ = false;
  unsigned polls_to_skip_ = 0;
  // The next time-out sets polls_to_skip_ to this value.
  unsigned backoff_ = 0;
};

}  // namespace mrc::runtime
