// The perf tools' rates and series, from readings of a link whose true rate is known.
#include "perf/common/rate_meter.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "base/random.hpp"
#include "perf/common/series.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::perf;
using namespace mrc::test;

namespace {

constexpr double kLinkBytesPerSecond = 5e8;

// Reads a link every millisecond for `length`. `rate_at` gives its rate as a share of the full one.
// The sender keeps `queue` bytes ahead. Now and then its acknowledgements stall for up to 50 ms.
std::vector<Reading> readings_of(Duration length, double queue,
                                 const std::function<double(Duration)>& rate_at) {
  Random random(seed());
  std::vector<Reading> readings;
  double arrived = 0;
  double acknowledged = 0;
  Duration stalled_until{};
  for (Duration time = 1ms; time <= length; time += 1ms) {
    arrived += rate_at(time) * kLinkBytesPerSecond / 1000;
    if (time >= stalled_until) acknowledged = arrived;
    if (time >= stalled_until && random.next() % 100 == 0)
      stalled_until = time + 1ms * static_cast<int64_t>(random.next() % 50);
    readings.push_back({Instant(time), Instant(time), arrived + queue, acknowledged});
  }
  return readings;
}

RateMeter meter_of(const std::vector<Reading>& readings, Duration from, Duration until) {
  RateMeter meter{Instant(0s), Instant(from), Instant(until)};
  for (const Reading& reading : readings) meter.add(reading);
  return meter;
}

std::vector<Sample> timeline_of(const std::vector<Reading>& readings) {
  Timeline timeline;
  timeline.add(Instant(0s), {});
  for (const Reading& reading : readings) {
    const auto sent = static_cast<uint64_t>(reading.sent);
    timeline.add(reading.ended, {.bytes_sent = sent,
                                 .bytes_acknowledged = static_cast<uint64_t>(reading.delivered),
                                 .packets_resent = sent >> 20,
                                 .packets_sent = {sent, 3 * sent}});
  }
  return timeline.samples();
}

}  // namespace

TEST_CASE("late acknowledgements lift neither the peak nor the average above the link's rate") {
  const double queue = GENERATE(1e5, 2e7);
  const RateMeter meter = meter_of(readings_of(4s, queue, [](Duration) { return 1; }), 1s, 3s);
  CHECK(meter.elapsed() == 2s);
  for (const double rate : {meter.peak_per_second(), meter.delivered() / 2}) {
    CHECK(rate <= kLinkBytesPerSecond * 1.000001);
    CHECK(rate > kLinkBytesPerSecond * 0.95);
  }
}

TEST_CASE("an average covers an outage, and neither figure covers the margins") {
  const auto rate_at = [](Duration time) { return time < 900ms ? 5 : time < 2s ? 1 : 0; };
  const RateMeter meter = meter_of(readings_of(4s, 1e5, rate_at), 1s, 3s);
  CHECK(std::abs(meter.delivered() / kLinkBytesPerSecond - 1) < 0.06);
  CHECK(std::abs(meter.peak_per_second() / kLinkBytesPerSecond - 1) < 0.01);
  CHECK(meter_of(readings_of(4s, 1e5, rate_at), 2500ms, 3s).delivered() == 0);
}

TEST_CASE("a series of any length has every byte, shows an outage, and stays within the link") {
  const Duration length = GENERATE(as<Duration>(), 2s, 900s);
  const auto readings = readings_of(length, 1e5, [&](Duration time) {
    return time > length / 2 && time < length * 3 / 4 ? 0 : 1;
  });
  const std::vector<std::vector<Sample>> ends{timeline_of(readings), timeline_of(readings)};
  CHECK(ends[0].size() <= Timeline::kMostSamples);
  const std::vector<Interval> series = series_of(ends, 2);
  REQUIRE(series.size() >= 100);
  CHECK(series.size() <= 250);
  double bytes = 0;
  double begin = 0;
  uint64_t resends = 0;
  for (const Interval& interval : series) {
    CHECK(interval.gbps <= 2 * kLinkBytesPerSecond * 8e-9 * 1.0001);
    bytes += interval.gbps / 8e-9 * (interval.end_seconds - begin);
    resends += interval.packets_resent;
    begin = interval.end_seconds;
  }
  CHECK(begin == to_seconds(length));
  CHECK(std::abs(bytes / (2 * readings.back().delivered) - 1) < 1e-3);
  CHECK(resends == 2 * (static_cast<uint64_t>(readings.back().sent) >> 20));
  CHECK(series[series.size() * 5 / 8].gbps == 0);
  CHECK(std::abs(series[5].plane_shares.at(1) - 0.75) < 1e-9);
}
