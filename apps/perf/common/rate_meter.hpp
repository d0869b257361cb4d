// Measures the average and the peak rate of a transfer, from readings of its running totals.
//
// Completions cannot give a true rate, because a large message completes long after most of its
// bytes have arrived, and many QPs may complete theirs at once. Even acknowledgements come in
// bursts, after a lost one or a descheduled process. So a peak counts only payload that was both
// sent and acknowledged within its time. The link really carried that payload in that time, and no
// peak can exceed the link's rate.
//
// The add() functions never allocate, so timed loops may call them.
#pragma once

#include <array>

#include "base/time.hpp"

namespace mrc::perf {

// The running totals of a transfer, in any unit. They were read between `began` and `ended`.
struct Reading {
  Instant began;
  Instant ended;
  // This total leaves out resends. The link can have delivered no more than this. A receiver does
  // not know the total, and gives infinity.
  double sent = 0;
  // The link has delivered at least this much.
  double delivered = 0;
};

// Finds the best rate over 10 ms or more.
class PeakMeter {
 public:
  void add(const Reading& reading);
  // Returns 0 until the readings span 10 ms.
  double per_second() const { return peak_; }

 private:
  // Entry n is renewed every 10 ms times 2 to the n. The longer spans serve a link whose queue
  // holds more than 10 ms of data.
  std::array<Reading, 20> starts_{};
  bool started_ = false;
  double peak_ = 0;
};

class RateMeter {
 public:
  // The transfer begins at `start`, with totals of 0. The time from `from` to `until` is measured.
  // With an `until` of kNever, that time ends at the last reading.
  RateMeter(Instant start, Instant from, Instant until);

  void add(const Reading& reading);

  const Reading& last() const { return last_; }
  // Returns how much was delivered in the measured time, outages included. A total that was read
  // late could lift that above the link's rate. The result is therefore held to the best rate that
  // is proven, by this meter or by `proven_elsewhere` per second.
  double delivered(double proven_elsewhere = 0) const;
  // Returns the peak of the whole transfer.
  double proven_per_second() const { return whole_.per_second(); }
  Duration elapsed() const;
  // Returns the peak within the measured time, which may be 0 or below the average.
  double peak_per_second() const { return measured_.per_second(); }

 private:
  Instant from_;
  Instant until_;
  Reading last_;
  double delivered_before_ = 0;
  double delivered_by_end_ = 0;
  PeakMeter measured_;
  PeakMeter whole_;
};

}  // namespace mrc::perf
