// Probes that are routed up into the fabric and back to their own sender.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "topology/topology.hpp"

namespace mrc::path {

// To the sender's T0, and perhaps on to one of that T0's uplinks.
struct Loop {
  Plane plane = 0;
  std::optional<uint16_t> t1;
};

// Probes go in pairs. Random loss takes one of a pair, and an outage both.
struct LoopTally {
  uint32_t pairs = 0;
  uint32_t halved = 0;
  uint32_t vanished = 0;
  uint32_t outage = 0;          // the pairs that have vanished since a probe last came back
  uint32_t longest_outage = 0;  // of those that ended
  Duration least_rtt = Duration::max();

  void add_pair(unsigned returned) {
    ++pairs;
    halved += returned == 1 ? 1 : 0;
    if (returned == 0) {
      ++vanished;
      ++outage;
    } else {
      longest_outage = std::max(longest_outage, std::exchange(outage, 0));
    }
  }
};

// The hosts of a T0 share out its T1s, so that each has at least two of them. None takes fewer than
// eight, so one host covers a small fabric.
inline std::vector<Loop> loops_of(const Topology& topology, Location host, bool every_t1) {
  uint32_t neighbours = host.port + 1;
  while (topology.host_at({host.pod, host.t0, static_cast<uint16_t>(neighbours)})) ++neighbours;
  const uint32_t t1s = topology.clos.t1s;
  const uint32_t share =
      every_t1 ? t1s : std::min(t1s, std::max(2 * ((t1s + neighbours - 1) / neighbours), 8U));
  std::vector<Loop> loops;
  for (Plane plane = 0; plane < topology.planes; ++plane) {
    loops.push_back({plane, std::nullopt});
    for (uint32_t i = 0; i < share; ++i) {
      loops.push_back({plane, static_cast<uint16_t>((host.port * t1s / neighbours + i) % t1s)});
    }
  }
  return loops;
}

}  // namespace mrc::path
