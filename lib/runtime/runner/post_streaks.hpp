// Decides whether a posted request leaves at once, or waits to leave in a burst at the next poll.
//
// A request that leaves alone costs several times as much, at both ends, because it is acknowledged
// alone. But if the program does not poll, a waiting request is left to the background thread,
// which may take milliseconds. So a QP's requests wait only behind a busy pipeline, unless the
// program streams: it has time and again posted a long streak of requests, and then polled.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

namespace mrc::runtime {

class PostStreaks {
 public:
  // With this many packets outstanding, a new request loses little by waiting.
  static constexpr size_t kBusyPipeline = 8;
  // A program streams after this many streaks in a row of more than kBusyPipeline posts.
  static constexpr size_t kLongStreaks = 16;

  void on_post() { ++posts_; }
  void on_poll() {
    if (posts_ == 0) return;
    const bool is_long = std::exchange(posts_, 0) > kBusyPipeline;
    long_streaks_ = is_long ? std::min(long_streaks_ + 1, kLongStreaks) : 0;
  }
  // Call this when the background thread finds work that the program has left behind.
  void on_neglect() { posts_ = long_streaks_ = 0; }

  // `packets_outstanding` are those of the request's QP.
  bool may_wait(size_t packets_outstanding) const {
    if (packets_outstanding >= kBusyPipeline) return true;
    return long_streaks_ == kLongStreaks && (packets_outstanding > 0 || posts_ > 0);
  }

 private:
  size_t posts_ = 0;
  size_t long_streaks_ = 0;
};

}  // namespace mrc::runtime
