#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"

namespace mrc::sim {

// One QP's writes.
struct FlowPlan {
  uint32_t from;
  uint32_t to;
  std::optional<uint64_t> size;  // nothing: until the run ends
  Duration start;
  uint64_t posted;  // the most that is outstanding
  // In a ring: beyond its first `head_start` bytes it sends only as much as that flow has
  // delivered.
  std::optional<size_t> fed_by;
  uint64_t head_start = 0;
};

// A host that takes frames in as software does: in bursts, at a limited rate, from a ring that
// drops.
struct SlowHost {
  uint32_t host;
  double bits_per_second;
  uint32_t ring;
};

struct Scenario {
  std::string title;
  std::string shared;  // what others have published, to read beside the result
  uint64_t seed = 1;
  std::optional<Duration> duration;  // nothing: until every flow is done
  std::optional<Duration> sample;

  fabric::Fabric fabric;
  transport::Settings host_settings;  // but for the address
  uint8_t mpr = 32;
  std::vector<FlowPlan> flows;
  std::vector<SlowHost> slow_hosts;
  std::vector<fabric::Fault> faults;
  bool maps = false;  // every host probes its share of the fabric
};

struct Variation {
  std::optional<uint64_t> seed;
  double scale = 1;  // of the flows' sizes
  bool without_faults = false;
  bool baseline = false;  // one EV per QP, under ECMP
};

// Throws an Error that names the file, the line and the cause, also if it would not fit in memory.
Scenario read_scenario(const std::string& path, const Variation& variation);

// Every host sends the mapper's probes for so long, and nothing else.
Scenario mapping_scenario(const fabric::Fabric& fabric, std::vector<fabric::Fault> faults,
                          Duration duration);

}  // namespace mrc::sim
