#include "perf/common/series.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace mrc::perf {
namespace {

constexpr double kMostIntervals = 250;

// An acknowledgement may come long after its payload arrived, and then a burst of them would show a
// rate above the link's. This moves such bytes to the time before, by as little as is needed to
// keep every rate within the best that the samples prove (see perf/common/rate_meter.hpp).
std::vector<Sample> without_bursts(std::vector<Sample> samples) {
  double proven = 0;
  for (size_t last = 1; last < samples.size(); ++last) {
    for (const Sample& first : std::span(samples).first(last)) {
      const double seconds = samples[last][kSeconds] - first[kSeconds];
      if (seconds > 0)
        proven = std::max(proven, (samples[last][kBytesDelivered] - first[kBytesSent]) / seconds);
    }
  }
  for (size_t later = samples.size(); later-- > 1;) {
    Sample& earlier = samples[later - 1];
    const double most = proven * (samples[later][kSeconds] - earlier[kSeconds]);
    earlier[kBytesDelivered] =
        std::max(earlier[kBytesDelivered], samples[later][kBytesDelivered] - most);
  }
  return samples;
}

// Returns the totals of all the timelines at that time, interpolated between their samples.
Sample totals_at(double seconds, std::span<const std::vector<Sample>> timelines) {
  Sample sum{};
  for (const std::vector<Sample>& samples : timelines) {
    const auto next = std::find_if(samples.begin(), samples.end(),
                                   [&](const Sample& each) { return each[kSeconds] > seconds; });
    const Sample& before = next == samples.begin() ? *next : next[-1];
    const Sample& after = next == samples.end() ? before : *next;
    const double gap = after[kSeconds] - before[kSeconds];
    const double part = gap > 0 ? (seconds - before[kSeconds]) / gap : 0;
    for (size_t field = 0; field < sum.size(); ++field)
      sum[field] += std::lerp(before[field], after[field], part);
  }
  return sum;
}

// Returns 1, 2 or 5 times a power of ten.
double interval_for(double run_seconds) {
  for (int exponent = -2;; ++exponent) {
    for (const double factor : {1, 2, 5}) {
      const double seconds = factor * std::pow(10, exponent);
      if (run_seconds <= kMostIntervals * seconds) return seconds;
    }
  }
}

}  // namespace

void Timeline::add(Instant now, const mrc_ext_traffic& traffic) {
  if (samples_.empty()) start_ = now;
  const size_t count = samples_.size();
  if (count > 1 && samples_[count - 1][kSeconds] - samples_[count - 2][kSeconds] < spacing_seconds_)
    samples_.pop_back();
  if (samples_.size() == kMostSamples) {
    for (size_t kept = 0; kept < kMostSamples / 2; ++kept) samples_[kept] = samples_[2 * kept];
    samples_.resize(kMostSamples / 2);
    spacing_seconds_ = samples_.back()[kSeconds] / static_cast<double>(samples_.size());
  }
  Sample& sample = samples_.emplace_back(Sample{to_seconds(now - start_),
                                                static_cast<double>(traffic.bytes_sent),
                                                static_cast<double>(traffic.bytes_acknowledged),
                                                static_cast<double>(traffic.packets_resent)});
  std::copy(std::begin(traffic.packets_sent), std::end(traffic.packets_sent),
            sample.begin() + kPlanePackets);
}

std::vector<Interval> series_of(std::span<const std::vector<Sample>> timelines, size_t planes) {
  std::vector<std::vector<Sample>> smoothed;
  double run_seconds = 0;
  for (const std::vector<Sample>& samples : timelines) {
    if (samples.empty()) continue;
    smoothed.push_back(without_bursts(samples));
    run_seconds = std::max(run_seconds, samples.back()[kSeconds]);
  }
  const double length = interval_for(run_seconds);
  std::vector<Interval> series;
  Sample earlier = totals_at(0, smoothed);
  double begin = 0;
  while (begin < run_seconds) {
    const double end = std::min(static_cast<double>(series.size() + 1) * length, run_seconds);
    const Sample later = totals_at(end, smoothed);
    std::vector<double> shares(planes);
    for (size_t plane = 0; plane < planes; ++plane)
      shares[plane] = later.at(kPlanePackets + plane) - earlier.at(kPlanePackets + plane);
    const double packets = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) share = packets > 0 ? share / packets : 0;
    series.push_back({end,
                      (later[kBytesDelivered] - earlier[kBytesDelivered]) * 8e-9 / (end - begin),
                      static_cast<uint64_t>(std::llround(later[kPacketsResent]) -
                                            std::llround(earlier[kPacketsResent])),
                      std::move(shares)});
    earlier = later;
    begin = end;
  }
  return series;
}

}  // namespace mrc::perf
