// The probes with which a rank of mrc_mesh_bw examines each plane, once the writes are over. The
// rates alone cannot show a faulty plane, because the transport steers around it.
//
// Single probes, small and full-size, first show whether a plane answers and passes large packets.
// Bursts of full-size probes then cross all the planes to one peer together. A process that is
// descheduled delays every plane of a burst alike, and leaves no gap among the answers. So a gap
// is a loss, and a plane that keeps finishing long after another is slow.
#pragma once

#include <mrc_ext.h>

#include <functional>
#include <span>
#include <vector>

#include "base/time.hpp"
#include "perf/mesh/evidence.hpp"

namespace mrc::perf::mesh {

// A burst has this many probes on each plane.
constexpr uint32_t kBurstLength = 64;
// A plane's speed is judged by at least this many bursts.
constexpr uint32_t kBurstsToCompare = 6;
// A path whose fastest burst takes less than this is never called slower than other hosts' paths.
constexpr uint32_t kLongBurstUs = 10'000;

// Returns the ranks that `rank` probes: at most four, so that a rank's work does not grow with the
// cluster. Two are next to it, and so likely on its switch, and two are far away. Each of them
// probes `rank` too.
std::vector<uint32_t> probed_ranks(uint32_t rank, uint32_t ranks);

struct ProbeTarget {
  uint32_t rank;
  ibv_gid address;
  // Both hosts have this many planes, and the ports of both allow this path MTU.
  uint32_t planes;
  uint32_t path_mtu;
};

// Acts like Endpoint::probe().
using SendProbes = std::function<void(std::span<mrc_ext_probe> burst, Duration timeout)>;

// Calls `work` once, at a time when few other ranks do theirs.
using TakeTurn = std::function<void(const std::function<void()>& work)>;

// Returns the evidence on every plane to every target. The number of calls of `send` is bounded.
// `header_bytes` is what an IP packet has beside its payload.
std::vector<PathEvidence> probe_paths(std::span<const ProbeTarget> targets, uint32_t header_bytes,
                                      const SendProbes& send, const TakeTurn& take_turn);

}  // namespace mrc::perf::mesh
