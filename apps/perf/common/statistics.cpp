#include "perf/common/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace mrc::perf {
namespace {

constexpr size_t kMostSamples = 1 << 20;

Duration cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
}

}  // namespace

Distribution::Distribution() { samples_.reserve(kMostSamples); }

void Distribution::add(double value) {
  least_ = count_ == 0 ? value : std::min(least_, value);
  most_ = std::max(most_, value);
  const double step = value - mean_;
  mean_ += step / static_cast<double>(++count_);
  squares_ += step * (value - mean_);
  if (samples_.size() < kMostSamples) {
    samples_.push_back(static_cast<float>(value));
  } else if (const uint64_t slot = random_.next() % count_; slot < kMostSamples) {
    samples_[slot] = static_cast<float>(value);
  }
}

double Distribution::deviation() const {
  return count_ > 1 ? std::sqrt(squares_ / static_cast<double>(count_ - 1)) : 0;
}

std::vector<float> Distribution::sorted() const {
  std::vector<float> copy = samples_;
  std::sort(copy.begin(), copy.end());
  return copy;
}

double Distribution::percentile(const std::vector<float>& sorted, double fraction) {
  const auto rank = static_cast<size_t>(std::ceil(fraction * static_cast<double>(sorted.size())));
  return sorted.empty() ? 0 : sorted[std::clamp<size_t>(rank, 1, sorted.size()) - 1];
}

CpuMeter::CpuMeter() : start_(std::chrono::steady_clock::now()), used_(cpu_time()) {}

double CpuMeter::percent() const {
  return 100 * to_seconds(cpu_time() - used_) /
         to_seconds(std::chrono::steady_clock::now() - start_);
}

}  // namespace mrc::perf
