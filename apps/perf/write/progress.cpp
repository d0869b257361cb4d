#include "perf/write/progress.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace mrc::perf {

std::vector<double> plane_shares(const Counters& counters, size_t planes, bool sent) {
  const std::string name = sent ? "packets_sent" : "packets_received";
  const auto total = static_cast<double>(std::max<uint64_t>(counters.at(name), 1));
  std::vector<double> shares;
  for (size_t plane = 0; plane < planes; ++plane) {
    shares.push_back(
        100 * static_cast<double>(counters.at(fmt::format("plane{}.{}", plane, name))) / total);
  }
  return shares;
}

Progress::Progress(const Options& options, const Endpoint& endpoint)
    : options_(options),
      endpoint_(endpoint),
      interval_(options.progress.value_or(isatty(STDERR_FILENO) != 0 ? 1s : Duration::max())) {}

void Progress::start(Instant now) {
  if (interval_ == Duration::max()) return;
  started_ = shown_ = now;
  counters_ = endpoint_.counters();
  bytes_ = 0;
}

void Progress::update(Instant now) {
  if (shown_ == kNever || now - shown_ < interval_) return;
  const Counters current = endpoint_.counters();
  const Counters change = current - std::exchange(counters_, current);
  const uint64_t bytes =
      std::exchange(bytes_, 0) + change.at("bytes_acknowledged") + change.at("bytes_received");
  const std::string line = fmt::format(
      " {:6.2f} s  {:7.2f} Gb/s   planes {:5.1f}%   resent {}", to_seconds(now - started_),
      static_cast<double>(bytes) * 8e-9 / to_seconds(now - std::exchange(shown_, now)),
      fmt::join(plane_shares(change, endpoint_.info().planes, options_.sends()), "% "),
      change.at("packets_resent"));
  if (options_.progress) {
    fmt::print(options_.plain ? stderr : stdout, "{}\n", line);
  } else {
    fmt::print(stderr, "\r{}\033[K", line);
    on_screen_ = true;
  }
}

void Progress::erase() {
  if (std::exchange(on_screen_, false)) fmt::print(stderr, "\r\033[K");
}

}  // namespace mrc::perf
