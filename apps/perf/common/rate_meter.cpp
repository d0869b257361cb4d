#include "perf/common/rate_meter.hpp"

#include <algorithm>
#include <cmath>

namespace mrc::perf {
namespace {

constexpr Duration kShortestPeak = 10ms;

// Returns the total that had been delivered at `time`, which must be later than `earlier`. If
// `time` is after both readings, the later total stands.
double delivered_at(Instant time, const Reading& earlier, const Reading& later) {
  if (time >= later.ended) return later.delivered;
  return std::lerp(earlier.delivered, later.delivered,
                   to_seconds(time - earlier.ended) / to_seconds(later.ended - earlier.ended));
}

}  // namespace

void PeakMeter::add(const Reading& reading) {
  if (!started_) starts_.fill(reading);
  started_ = true;
  Duration span = kShortestPeak;
  for (Reading& start : starts_) {
    const Duration age = reading.ended - start.began;
    if (age >= kShortestPeak)
      peak_ = std::max(peak_, (reading.delivered - start.sent) / to_seconds(age));
    if (age >= span) start = reading;
    span *= 2;
  }
}

RateMeter::RateMeter(Instant start, Instant from, Instant until)
    : from_(from), until_(until), last_{start, start} {
  add(last_);
}

void RateMeter::add(const Reading& reading) {
  if (last_.ended < from_) delivered_before_ = delivered_at(from_, last_, reading);
  if (last_.ended < until_) delivered_by_end_ = delivered_at(until_, last_, reading);
  if (reading.began >= from_ && reading.ended <= until_) measured_.add(reading);
  whole_.add(reading);
  last_ = reading;
}

Duration RateMeter::elapsed() const {
  return std::max<Duration>(std::min(until_, last_.ended) - from_, 1ns);
}

double RateMeter::delivered(double proven_elsewhere) const {
  const double counted = delivered_by_end_ - delivered_before_;
  const double proven = std::max(proven_per_second(), proven_elsewhere);
  if (until_ == kNever || proven == 0) return counted;
  return std::min(counted, proven * to_seconds(elapsed()));
}

}  // namespace mrc::perf
