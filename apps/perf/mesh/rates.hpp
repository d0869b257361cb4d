// The rates of a run of mrc_mesh_bw: of each pair, of each host, and of each host on each plane.
// All are Gb/s of payload between the margins.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "perf/mesh/evidence.hpp"
#include "perf/mesh/plan.hpp"

namespace mrc::perf::mesh {

struct PairRate {
  uint32_t from;
  uint32_t to;
  double gbps;
  // This says why the pair's writes failed, and is empty if they did not.
  std::string failure;
  // The receiver has checked the data.
  bool checked;
};

struct HostRate {
  // Returns the rate at which the host wrote, or was written to if it writes to nobody.
  double gbps() const { return receivers.empty() ? received : sent; }

  double sent = 0;
  double received = 0;
  // The host writes to these ranks.
  std::vector<uint32_t> receivers;
  // These are the planes' parts of gbps(). Every host has as many as the host with the most planes.
  std::vector<double> planes;
};

struct Rates {
  std::vector<PairRate> pairs;
  std::vector<HostRate> hosts;
};

Rates rates_of(std::span<const RankPair> pairs, std::span<const RankEvidence> ranks);

// Returns Jain's fairness index: 1 if all n rates are equal, and 1/n if only one is not zero.
double fairness(const std::vector<double>& rates);

}  // namespace mrc::perf::mesh
