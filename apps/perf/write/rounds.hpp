// The measurements of mrc_write_bw and mrc_write_lat. A round is the run of one message size. Both
// ends must run the same rounds in the same order, because each round starts and ends with a
// barrier over TCP.
#pragma once

#include <vector>

#include "perf/write/session.hpp"

namespace mrc::perf {

// With --events, a loop still wakes this often to check the peer and the stop signals.
constexpr Duration kLongestSleep = 5ms;

// The bare link (--raw) blocks the device's other work, so it runs in slices of this length.
constexpr Duration kBareSlice = 10ms;

struct RoundPlan {
  // This is the size of a message in bytes.
  uint32_t size;
  uint64_t iterations;  // This counts messages per QP, and is unused if there is a duration.
  Duration duration;
  Duration margin;  // This much time at each end of the duration is not measured.

  bool timed() const { return duration > 0ns; }
};

struct RoundResult {
  // Both ends have the same figures, except for CPU_util and, with -b, the seconds.
  Figures figures;
  // These are the client's latencies in microseconds, if -H or -U lists them.
  std::vector<float> samples;
  // With -b and --report-both, these are the figures of this end's writes and of the peer's.
  std::vector<Figures> directions;
};

RoundResult run_bandwidth(Session& session, const RoundPlan& round);
RoundResult run_latency(Session& session, const RoundPlan& round);

// Runs a round of mrc_write_bw --raw, for run_bandwidth(). The rates are in messages per second,
// and run_bandwidth() converts them to the report's units.
Figures measure_bare_link(Session& session, const RoundPlan& round);

// Runs a whole tool, from its command line to its exit status.
int run_tool(Tool tool, int argc, const char* const* argv) noexcept;

}  // namespace mrc::perf
