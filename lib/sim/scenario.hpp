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
  // `from` and `to` are hosts' numbers in the fabric.
  uint32_t from;
  uint32_t to;
  std::optional<uint64_t> size;  // Without a size in bytes, the flow lasts until the run ends.
  // The flow begins this long after the start of the run.
  Duration start;
  // The flow posts another write whenever fewer than this many bytes are posted and not yet
  // complete.
  uint64_t posted;
  // Only the flows of a ring all-reduce have `fed_by`. It is the index in Scenario::flows of the
  // flow that writes to this flow's sender. This flow may send `head_start` bytes, plus as many as
  // that flow has delivered.
  std::optional<size_t> fed_by;
  uint64_t head_start = 0;
};

// A host that cannot receive as fast as its links deliver, like a software NIC on a busy core.
// Frames wait in its ports' receive rings, and a full ring drops new frames.
struct SlowHost {
  // This is the host's number in the fabric.
  uint32_t host;
  // The host takes frames from all its rings together at this rate, headers included.
  double bits_per_second;
  // Each port's receive ring holds this many frames.
  uint32_t ring;
};

struct Scenario {
  std::string title;
  // The report prints this text, which cites published results for comparison.
  std::string context;
  uint64_t seed = 1;
  // The run ends when every flow is done or, if that is sooner, after this time.
  std::optional<Duration> duration;
  // Goodput is sampled at this interval, by default 5 us. The interval doubles as needed in a long
  // run.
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
