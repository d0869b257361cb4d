// The meters of the perf tools for the distribution of latencies, and for CPU use. Distribution's
// add() never allocates, so timed loops may call it.
#pragma once

#include <vector>

#include "base/random.hpp"
#include "base/time.hpp"

namespace mrc::perf {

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
