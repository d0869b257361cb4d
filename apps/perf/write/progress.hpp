// Shows the rate and each plane's share of the packets during a run. With --progress it prints a
// line for each interval. Otherwise, if stderr is a terminal, it rewrites one line there and erases
// that line at the end.
#pragma once

#include <vector>

#include "perf/common/endpoint.hpp"

namespace mrc::perf {

// Returns each plane's percentage of the data packets that were sent if `sent` is set, and
// otherwise of those that were received.
std::vector<double> plane_shares(const Counters& counters, size_t planes, bool sent);

class Progress {
 public:
  Progress(const Options& options, const Endpoint& endpoint);

  // Call this at the start of each round. Nothing is shown before the first call.
  void start(Instant now);
  // Counts bytes of the bare link. The protocol's bytes are read from the device's counters.
  void add_bytes(uint64_t bytes) { bytes_ += bytes; }
  // Shows a line if an interval has passed since the last one.
  void update(Instant now);
  // Erases the line on the terminal, so that a result can be printed. Lines of --progress stay.
  void erase();

 private:
  const Options& options_;
  const Endpoint& endpoint_;
  Duration interval_;
  Instant started_ = kNever;
  Instant shown_ = kNever;
  Counters counters_;
  uint64_t bytes_ = 0;
  bool on_screen_ = false;
};

}  // namespace mrc::perf
