// The course of a run over time: goodput, resends and each plane's share of the packets. Each end
// records what it sends in a Timeline, and series_of() joins the timelines of both ends.
#pragma once

#include <mrc_ext.h>

#include <array>
#include <span>
#include <vector>

#include "base/time.hpp"

namespace mrc::perf {

// A sample holds the seconds since the timeline began, and the running totals at that time. It is a
// plain array because it travels to the peer as one, and is interpolated as a whole.
enum SampleField : uint8_t { kSeconds, kBytesSent, kBytesDelivered, kPacketsResent, kPlanePackets };
using Sample =
    std::array<double, kPlanePackets + std::extent_v<decltype(mrc_ext_traffic::packets_sent)>>;

// A timeline keeps at most kMostSamples samples, however long the run, by spacing them ever wider.
class Timeline {
 public:
  static constexpr size_t kMostSamples = 1024;

  Timeline() { samples_.reserve(kMostSamples); }

  void add(Instant now, const mrc_ext_traffic& traffic);
  // The last sample is always the latest that was added.
  const std::vector<Sample>& samples() const { return samples_; }

 private:
  Instant start_{};
  double spacing_seconds_ = 0.004;
  std::vector<Sample> samples_;
};

// One interval of a series. It begins where the previous interval ends.
struct Interval {
  double end_seconds;
  double gbps;
  uint64_t packets_resent;
  // The shares add up to 1, or are all 0 if no packet was sent.
  std::vector<double> plane_shares;
};

// Returns the sum of the timelines, in at most 250 intervals. The intervals have a round length of
// 10 ms or more, except for the last.
std::vector<Interval> series_of(std::span<const std::vector<Sample>> timelines, size_t planes);

}  // namespace mrc::perf
