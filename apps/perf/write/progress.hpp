#pragma once

#include <vector>

#include "perf/endpoint.hpp"

namespace mrc::perf {

// Each plane's share of the data packets: of those sent, or of those received.
std::vector<double> plane_shares(const Counters& counters, size_t planes, bool sent);
Counters operator-(Counters later, const Counters& earlier);

// Shows the rate and the planes' shares during a run: as lines under --progress, and otherwise as
// one line on a terminal that is rewritten and then erased.
class Progress {
 public:
  Progress(const Options& options, const Endpoint& endpoint);

  void start(Instant now);
  void add_bytes(uint64_t bytes) { bytes_ += bytes; }
  void update(Instant now);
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
