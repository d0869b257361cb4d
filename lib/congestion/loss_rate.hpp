// Estimates the share of its packets that one plane loses, from the last few thousand that it was
// given, and tells whether the losses depend on size.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace mrc::congestion {

class LossRate {
 public:
  LossRate() = default;
  // Starts an estimate that ignores the packets sent before `now`. `sent` is the plane's running
  // count of packets.
  LossRate(uint32_t sent, Instant now) : since_(now), first_(sent) {}

  void on_delivered(uint16_t size) {
    largest_delivered_ = std::max(largest_delivered_, size);
    lost_in_a_row_ = 0;
  }
  void on_lost(uint16_t size, Instant sent_at) {
    if (sent_at < since_) return;
    ++lost_;
    ++lost_in_a_row_;
    smallest_lost_ = std::min(smallest_lost_, size);
  }
  // Call this before the functions below. `departed` is the plane's running count of the packets
  // that have arrived or been lost.
  void update(uint32_t departed) {
    packets_ = static_cast<uint32_t>(
        std::max(static_cast<int32_t>(departed - first_), static_cast<int32_t>(lost_)));
    for (; packets_ >= kMemory; packets_ -= packets_ / 2) {
      first_ += packets_ / 2;
      lost_ /= 2;
    }
  }

  // Returns how many packets the estimate rests on.
  uint32_t packets() const { return packets_; }
  double rate() const { return lost_ / static_cast<double>(std::max(packets_, 1U)); }
  // Returns a rate that errs on the high side while the packets are few.
  double cautious_rate() const { return (lost_ + 1) / static_cast<double>(std::max(packets_, 1U)); }
  // Returns whether the plane loses more than `rate` by more than chance explains.
  bool clearly_exceeds(double rate) const { return lost_ > rate * packets_ + kLossesByChance; }
  // Returns whether the plane has stopped delivering, which rate() is slow to show.
  bool loses_everything() const { return lost_in_a_row_ >= kLongRun; }
  bool delivers_large_packets() const {
    return lost_in_a_row_ == 0 && largest_delivered_ > kLeastMtu;
  }
  // Returns whether every lost packet was larger than any packet that arrived, and too large for
  // the least MTU of IPv6.
  bool loses_only_large_packets() const {
    return lost_ > 0 && smallest_lost_ > std::max(largest_delivered_, kLeastMtu);
  }

  static constexpr uint32_t kMemory = 4096;

 private:
  static constexpr uint32_t kLossesByChance = 5;
  static constexpr uint32_t kLongRun = 16;
  static constexpr uint16_t kLeastMtu = 1280;

  Instant since_ = kLongAgo;
  uint32_t first_ = 0;
  uint32_t packets_ = 0;
  uint32_t lost_ = 0;
  uint32_t lost_in_a_row_ = 0;
  uint16_t smallest_lost_ = UINT16_MAX;
  uint16_t largest_delivered_ = 0;
};

}  // namespace mrc::congestion
