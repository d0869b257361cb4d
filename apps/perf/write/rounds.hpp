#pragma once

#include <functional>
#include <vector>

#include "perf/session.hpp"

namespace mrc::perf {

// With --events, the peer and the signals are still looked at this often.
constexpr Duration kLongestSleep = 5ms;

// The bare link holds up the device, so it runs in slices.
constexpr Duration kBareSlice = 10ms;

// Both ends run one size together.
struct Round {
  uint32_t size;
  uint64_t iterations;  // per QP; unused with a duration
  Duration duration;
  Duration margin;

  bool timed() const { return duration > 0ns; }
};

struct Outcome {
  Figures figures;             // the same at both ends, except CPU_util
  std::vector<float> samples;  // the client's latencies, if they are to be listed
};

Outcome run_bandwidth(Session& session, const Round& round);
Outcome run_latency(Session& session, const Round& round);

// Rates in messages, for run_bandwidth() to put into units.
Figures measure_bare_link(Session& session, const Round& round);

// Catches signals, reports what `body` throws, and returns the exit status.
int run_program(const char* name, const std::function<void()>& body) noexcept;
// All of a tool, from its command line to its exit status.
int run_tool(Tool tool, int argc, const char* const* argv) noexcept;

}  // namespace mrc::perf
