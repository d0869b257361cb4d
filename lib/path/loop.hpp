// Loop probes, with which `mrc map` finds faults in a fabric. A loop probe is source-routed up to a
// switch and back to its sender, so it tests known links and needs no peer. A T0 is the switch that
// a host plugs into, and a T1 is a switch of the tier above.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "topology/topology.hpp"

namespace mrc::path {

// The route of a loop probe: to the sender's T0 and back or, with `t1`, through that T0 to a T1 and
// back.
struct Loop {
  Plane plane = 0;
  // The T1 is identified by the number of the T0's uplink.
  std::optional<uint16_t> t1;
};

// The results of one loop. Probes are sent in pairs to tell two kinds of fault apart: random loss
// usually takes one probe of a pair, whereas an outage takes both.
struct LoopTally {
  uint32_t pairs = 0;
  uint32_t lost_one = 0;   // This counts the pairs that lost one probe.
  uint32_t lost_both = 0;  // This counts the pairs that lost both probes.
  // An outage is a run of pairs that lost both probes. This is the length of the current outage, or
  // 0 if a probe of the latest pair came back.
  uint32_t outage = 0;
  uint32_t longest_outage = 0;  // This is the longest outage that has ended, in pairs.
  Duration least_rtt = Duration::max();

  // `returned` is how many of the pair's probes came back: 0, 1 or 2.
  void add_pair(unsigned returned) {
    ++pairs;
    lost_one += returned == 1 ? 1 : 0;
    if (returned == 0) {
      ++lost_both;
      ++outage;
    } else {
      longest_outage = std::max(longest_outage, std::exchange(outage, 0));
    }
  }
};

// Returns the loops that one host probes: on each plane, a loop to its T0 and loops to some T1s.
// With `every_t1` the host probes all of its T0's uplinks. Otherwise the hosts of a T0 divide the
// uplinks among them, so that each uplink is probed by two hosts or more if the T0 has that many. A
// host still takes at least eight uplinks, or all if there are fewer, so that a single host covers
// a small fabric.
inline std::vector<Loop> loops_of(const Topology& topology, Location host, bool every_t1) {
  // This counts the hosts on the T0, including `host`.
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
