// The timed loop of mrc_mesh_bw. It keeps every sending QP's queue full for the duration, and
// counts the writes that complete between the margins, which are the first and last quarters of the
// run. The loop has its own source file so that only the loop, and not the set-up and the report,
// is compiled at full optimisation.
#pragma once

#include <span>
#include <string>

#include "perf/common/buffer.hpp"
#include "perf/common/endpoint.hpp"
#include "perf/mesh/group.hpp"

namespace mrc::perf {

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
  uint64_t measured = 0;  // This many writes completed between the margins.
};

// Runs the loop, and fills in `measured` for each flow that sends. Each flow has
// options.endpoint.qps consecutive QPs of `endpoint`, in the order of `flows`, and those QPs must
// be connected. Throws an Error if a write or another rank fails.
void write_flows(const MeshOptions& options, Endpoint& endpoint, const Buffer& source,
                 std::span<MeshFlow> flows, Group& group);

}  // namespace mrc::perf
