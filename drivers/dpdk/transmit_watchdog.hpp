// Detects a port that has a link but has stopped sending, with no event from its driver. An SR-IOV
// virtual function of Intel's igb NICs stops in that way when its physical function restarts.
#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace mrc::dpdk {

class TransmitWatchdog {
 public:
  static constexpr Duration kInterval = 1s;

  // These are counts since the port started.
  struct Sample {
    uint64_t sent_by_nic;
    // This counts the frames that the engines tried to send. Read it after `sent_by_nic`: in the
    // other order, a frame that is sent between the two reads would seem, in the next sample, to
    // have been offered and never sent.
    uint64_t offered;
  };

  // Forgets the samples so far. Call this in place of is_stuck() while the port has no link or is
  // receiving frames, because such a port needs no reset.
  void clear() {
    first_.reset();
    strikes_ = 0;
  }

  // Call this with a sample every kInterval. Returns true once the NIC has sent nothing for several
  // intervals, although frames were offered to it.
  bool is_stuck(const Sample& sample) {
    if (!first_ || sample.sent_by_nic != first_->sent_by_nic) {
      first_ = sample;
      strikes_ = 0;
    } else if (sample.offered != first_->offered) {
      ++strikes_;
    }
    return strikes_ >= kMostStrikes;
  }

 private:
  // A strike is a sample that shows frames offered and none sent. One strike proves nothing,
  // because some NICs bring their counters up to date only once a second.
  static constexpr int kMostStrikes = 3;

  // This is the first sample that showed the current value of `sent_by_nic`.
  std::optional<Sample> first_;
  int strikes_ = 0;
};

}  // namespace mrc::dpdk
