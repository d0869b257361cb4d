// Decides whether the poll of an empty CQ should run the engine.
//
// A run of a busy engine copies a burst of payload, and takes tens of microseconds. If every poll
// ran the engine, a program that polls many CQs in turn would come back to each CQ only after as
// many bursts, and a completion would wait that long to be seen. So after a run that moved payload,
// the first poll of each other CQ only looks. The engine runs again when a CQ is polled for the
// second time, or when the looks have taken a few percent of the time that the run took.
#pragma once

#include <utility>

#include "link/counters.hpp"

namespace mrc::engine {

class CqSweep {
 public:
  // Each CQ keeps a Mark, which is the number of the engine's latest run at the CQ's latest poll.
  using Mark = uint64_t;

  // Returns whether this poll runs the engine. `counters` are the engine's.
  bool take_run(Mark& mark, const transport::Counters& counters) {
    const uint64_t payload = counters.data_bytes;
    if (std::exchange(mark, runs_) != runs_ && payload - spent_ >= kBytesPerLook) {
      spent_ += kBytesPerLook;
      return false;
    }
    mark = ++runs_;
    spent_ = payload;
    return true;
  }

 private:
  // The engine takes about twenty times as long to move this much payload as a look takes.
  static constexpr uint64_t kBytesPerLook = 4096;

  Mark runs_ = 0;
  // The payload that the engine has moved beyond this many bytes pays for further looks.
  uint64_t spent_ = 0;
};

}  // namespace mrc::engine
