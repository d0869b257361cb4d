// A lane is one thread of the soak test. Again and again, it connects QPs to a lane in the peer
// process, exchanges random writes, checks them and destroys the QPs.
#pragma once

#include <mrc.h>

#include <atomic>
#include <cstdint>

#include "base/unique_fd.hpp"

namespace mrc::soak {

struct Totals {
  std::atomic<uint64_t> qps = 0;
  std::atomic<uint64_t> completions = 0;
  std::atomic<uint64_t> bytes_checked = 0;
};

struct SoakDevice {
  ibv_context* verbs;
  mrc_context* context;
  ibv_pd* pd;
  ibv_gid gid;
};

// Plays episode after episode with the lane at the other end of the socket, until that is gone. A
// wrong byte or completion ends the process.
void run_lane(const SoakDevice& device, const UniqueFd& socket, uint64_t seed, Totals& totals);

}  // namespace mrc::soak
