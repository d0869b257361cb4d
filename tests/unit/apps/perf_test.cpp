#include <span>
#include <utility>
#include <vector>

#include "perf/common/options.hpp"
#include "perf/common/pattern.hpp"
#include "perf/common/statistics.hpp"
#include "perf/write/credit.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::perf;
using namespace mrc::test;

namespace {

Options parsed(std::vector<const char*> arguments, Tool tool = Tool::kBandwidth) {
  arguments.insert(arguments.begin(), "tool");
  return *parse_options(tool, static_cast<int>(arguments.size()), arguments.data());
}

}  // namespace

TEST_CASE("command lines are read as perftest reads them, but for its quirks") {
  const Options options = parsed({"-s1G", "-Fb", "--report_gbit", "--qp=4", "-n", "7", "-n", "9",
                                  "--fault", "loss=1%", "--fault", "dup=1%", "-c", "RC", "server"});
  CHECK(options.sizes == std::vector{1U << 30});
  CHECK(options.bidirectional);
  CHECK(options.gigabits);
  CHECK(options.qps == 4);
  CHECK(options.iterations == 9);
  CHECK(options.host == "server");
  CHECK(options.faults.size() == 2);
  CHECK(options.cq_moderation == 1);
  CHECK(parsed({"-a"}).sizes.size() == 23);
  CHECK(parsed({"-a"}).cq_moderation == 100);
  CHECK(parsed({"-s", "8", "-t", "10"}).cq_moderation == 10);
  CHECK(parsed({"-D", "10"}).margin == 2500ms);
  CHECK(parsed({"-n", "010"}).iterations == 10);
  CHECK(parsed({}, Tool::kLatency).sizes == std::vector{2U});
  CHECK_FALSE(parsed({}, Tool::kLatency).is_client());
}

TEST_CASE("numbers are read as C reads them, and as octal only with --plain") {
  const Options options =
      parsed({"--tclass=0x60", "-s", "0x10K", "-D", "0xA", "-n", "+0X1f", "-i", "0x1", "-m0x400"});
  CHECK(options.traffic_class == 0x60);
  CHECK(options.sizes == std::vector{16U << 10});
  CHECK(options.duration == 10s);
  CHECK(options.iterations == 31);
  CHECK(options.mtu == 1024);
  CHECK(parsed({"-n", "010", "--plain"}).iterations == 8);
  CHECK(parsed({"-n", "0108", "--plain"}).iterations == 108);
  CHECK(parsed({"-D", "0.5", "--plain"}).duration == 500ms);
  for (const char* bad : {"0x", "0x1g", "-1", "0xffffffffffffffffff"})
    CHECK(mentions(complaint_of([&] { parsed({"-n", bad}); }), "--iters"));
}

TEST_CASE("an abbreviation means a common flag before a rare one") {
  CHECK(parsed({"--use_h"}).hugepages);
  CHECK(parsed({"--bu", "1M"}).buffer_size == 1 << 20);
  CHECK(parsed({"--bur", "5"}).burst_size == 5);
  CHECK(parsed({"--report-hist"}, Tool::kLatency).histogram);
  CHECK(parsed({"--rate_limit=10"}, Tool::kLatency).rate_limit == 10);
  CHECK(mentions(complaint_of([] { parsed({"--limit", "1"}); }), "--limit_bw or --limit_msgrate"));
}

TEST_CASE("a rate limit is in the unit that is asked for") {
  const auto per_second = [](const char* unit) {
    return 1 / parsed({"--rate_limit", "8", "--rate_units", unit}).seconds_per_message(1000);
  };
  CHECK(std::abs(per_second("g") - 1e6) < 1e-3);
  CHECK(std::abs(per_second("M") - 8388.608) < 1e-3);
  CHECK(std::abs(per_second("p") - 8) < 1e-3);
}

TEST_CASE("a count in an immediate is followed past 31 and 32 bits") {
  for (const uint64_t known : {0x7FFF'FFFEULL, 0xFFFF'FFFEULL}) {
    for (const uint64_t count : {known, known + 2, known + 100'000})
      CHECK(widened(static_cast<uint32_t>(count) | kCredit, known) == count);
  }
}

TEST_CASE("validation finds a stale, a moved and a flipped byte") {
  std::vector<uint8_t> bytes(1003);
  const Pattern pattern(seed(), 5);
  pattern.fill(bytes);
  CHECK(complaint_of([&] { pattern.verify(bytes); }).empty());
  CHECK(mentions(complaint_of([&] { Pattern(seed(), 6).verify(bytes); }), "of message 6"));
  CHECK_FALSE(complaint_of([&] { pattern.verify(std::span(bytes).subspan(256)); }).empty());
  const size_t at = GENERATE(0, 517, 1002);
  bytes[at] ^= 0x10;
  CHECK(mentions(complaint_of([&] { pattern.verify(bytes); }), fmt::format("byte {} of", at)));
}

TEST_CASE("latency statistics keep every sample's weight in bounded memory") {
  Distribution few;
  for (const double value : {2, 4, 4, 4, 5, 5, 7, 9}) few.add(value);
  CHECK(few.least() == 2);
  CHECK(few.most() == 9);
  CHECK(std::abs(few.mean() - 5) < 1e-9);
  CHECK(std::abs(few.deviation() - std::sqrt(32.0 / 7)) < 1e-9);
  CHECK(Distribution::percentile(few.sorted(), 0.5) == 4);
  CHECK(Distribution::percentile(few.sorted(), 0.99) == 9);

  Distribution many;
  for (int value = 0; value < 3'000'000; ++value) many.add(value);
  CHECK(many.samples().size() == 1 << 20);
  CHECK(std::abs(Distribution::percentile(many.sorted(), 0.5) - 1.5e6) < 1e4);
}
