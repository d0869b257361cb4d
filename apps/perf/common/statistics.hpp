// The meters of the perf tools: the rate of completions, the distribution of latencies, and CPU
// use. Their add() functions never allocate, so timed loops may call them.
#pragma once

#include <vector>

#include "base/random.hpp"
#include "base/time.hpp"

namespace mrc::perf {

// Measures the rate at which messages complete between `from` and `until`, and the rate of the best
// 10 ms. The run begins at `start`; a later `from` leaves out the warm-up.
class RateMeter {
 public:
  RateMeter(Instant start, Instant from, Instant until);

  // Counts messages that completed at `now`.
  void add(Instant now, uint64_t messages);

  // The rate is messages() divided by elapsed(). Both cover the time from `from` to `until`, or the
  // whole run if too few messages completed in that time.
  uint64_t messages() const { return span().messages; }
  Duration elapsed() const { return span().last - span().first; }
  // Returns messages per second, or 0 if less than 10 ms has been measured.
  double peak_per_second() const { return peak_; }

 private:
  // The messages that completed after `first`, the last of them at `last`.
  struct Span {
    Instant first;
    Instant last;
    uint64_t messages = 0;
  };

  // Falls back on the whole run if too few completions fell between `from` and `until` to give a
  // rate.
  const Span& span() const { return measured_.messages > 0 ? measured_ : whole_; }

  Instant from_;
  Instant until_;
  Span whole_;
  Span measured_;
  // This span is the current 10 ms, from which the peak is taken.
  Span window_;
  double peak_ = 0;
};

// Summarises a series of values, none of which may be negative. The extremes, mean and standard
// deviation are exact. Percentiles come from a uniform random sample of about a million values at
// most.
class Distribution {
 public:
  Distribution();

  void add(double value);

  uint64_t count() const { return count_; }
  double least() const { return least_; }
  double most() const { return most_; }
  double mean() const { return mean_; }
  double deviation() const;
  // The samples are in the order in which they were added, unless there were too many to keep.
  const std::vector<float>& samples() const { return samples_; }
  std::vector<float> sorted() const;

  // `sorted` is the result of sorted(), and `fraction` is 0.99 for the 99th percentile.
  static double percentile(const std::vector<float>& sorted, double fraction);

 private:
  uint64_t count_ = 0;
  double least_ = 0;
  double most_ = 0;
  double mean_ = 0;
  // This is the sum of the squared differences from the mean.
  double squares_ = 0;
  std::vector<float> samples_;
  Random random_{0};
};

// Measures this process's CPU time as a percentage of the time since construction. Each busy core
// counts 100.
class CpuMeter {
 public:
  CpuMeter();
  double percent() const;

 private:
  Instant start_;
  Duration used_;
};

}  // namespace mrc::perf
