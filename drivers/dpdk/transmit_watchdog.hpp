// Detects a port that has a link but has stopped sending, with no event from its driver. An igb
// virtual function does that when its physical function restarts.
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
    // This is read after `sent_by_nic`, so that the NIC cannot yet have counted any later frame.
    uint64_t offered;
  };

  // Forgets the samples so far. A port that receives frames or has no link is not under suspicion.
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
  // Some NICs bring their counters up to date only once a second.
  static constexpr int kMostStrikes = 3;

  std::optional<Sample> first_;
  int strikes_ = 0;
};

}  // namespace mrc::dpdk
