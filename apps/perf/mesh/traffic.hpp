// The timed loop of mrc_mesh_bw. It keeps every sending QP's queue full for the duration, and
// measures between the margins, which are the first and last quarters of the run. The loop has its
// own source file so that only the loop, and not the set-up and the report, is compiled at full
// optimisation.
#pragma once

#include <span>
#include <string>

#include "perf/common/buffer.hpp"
#include "perf/common/endpoint.hpp"
#include "perf/mesh/group.hpp"

namespace mrc::perf::mesh {

// The writes from one rank (a process of the run) to another, as this rank sees them. This rank is
// the sender if `sends` is set, and otherwise the receiver.
struct MeshFlow {
  // The name is the flow's index in pairs_of(), by which the ranks refer to the flow over TCP.
  std::string name;
  // This is the rank at the other end.
  uint32_t peer;
  bool sends;
  size_t offset = 0;  // A flow that receives has its data at this offset in our target buffer.
  // A flow that sends writes every message to this address, with this rkey.
  uint64_t remote_address = 0;
  uint32_t remote_key = 0;
  // A receiver of the first release always checks its buffer, so it must be given a whole write.
  bool needs_whole_write = false;

  // This is the rate between the margins. A receiver counts every packet's payload as it arrives,
  // whereas a sender can count only whole writes.
  double gbps = 0;
  // A flow that sends has completed this many writes in all. `status` is that of its first failure.
  uint64_t completed = 0;
  ibv_wc_status status = IBV_WC_SUCCESS;
};

// Runs the loop, fills in the flows' results, and returns the device's counts between the margins.
// Each flow has options.endpoint.qps consecutive QPs of `endpoint`, in the order of `flows`, and
// those QPs must be connected. Writes that are unfinished soon after the end are abandoned. Throws
// an Error if another rank fails.
Counters write_flows(const MeshOptions& options, Endpoint& endpoint, const Buffer& source,
                     std::span<MeshFlow> flows, Group& group);

}  // namespace mrc::perf::mesh
