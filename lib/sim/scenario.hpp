// The input of a simulation, as read from a scenario file: a fabric, the flows that cross it, and
// the faults that occur. docs/simulator.md describes the file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"

namespace mrc::sim {

// The writes that one QP sends from one host to another.
struct FlowPlan {
  uint32_t from;
  uint32_t to;
  std::optional<uint64_t> size;  // Without a size in bytes, the flow lasts until the run ends.
  Duration start;
  uint64_t posted;  // At most this many bytes are posted and not yet complete.
  // In a ring all-reduce, `fed_by` is the index of the flow that writes to this flow's sender.
  // After its first `head_start` bytes, this flow sends only as much as that flow has delivered.
  std::optional<size_t> fed_by;
  uint64_t head_start = 0;
};

// A host that receives as software does: in bursts, at a limited rate, from a ring of `ring` frames
// that drops when it is full.
struct SlowHost {
  uint32_t host;
  double bits_per_second;
  uint32_t ring;
};

struct Scenario {
  std::string title;
  // The report prints this text, which cites published results for comparison.
  std::string context;
  uint64_t seed = 1;
  std::optional<Duration> duration;  // Without a duration, the run lasts until every flow is done.
  // Goodput is sampled at this interval. The interval doubles as needed in a long run.
  std::optional<Duration> sample;

  fabric::Fabric fabric;
  transport::Settings host_settings;  // All hosts use these settings, each with its own address.
  uint8_t mpr = 32;                   // The maximum PSN range (MPR) is in units of 128 packets.
  std::vector<FlowPlan> flows;
  std::vector<SlowHost> slow_hosts;
  std::vector<fabric::Fault> faults;
  // If this is set, every host sends the loop probes of `mrc map`, which pass through switches and
  // return to their sender.
  bool maps = false;
};

// Changes that the command line makes to a scenario.
struct Variation {
  std::optional<uint64_t> seed;
  double scale = 1;  // Every flow's size is multiplied by this factor.
  bool without_faults = false;
  bool baseline = false;  // If set, each QP keeps to one path under ECMP, as with RoCE.
};

// Throws an Error that names the file, the line and the cause if the file is invalid, or if the
// simulation would not fit in memory.
Scenario read_scenario(const std::string& path, const Variation& variation);

// Returns a scenario in which every host sends the loop probes of `mrc map` for `duration`, and
// nothing else.
Scenario mapping_scenario(const fabric::Fabric& fabric, std::vector<fabric::Fault> faults,
                          Duration duration);

}  // namespace mrc::sim
