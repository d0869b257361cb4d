// The timed loop of mrc_mesh_bw. It keeps every sending QP's queue full for the duration, and
// counts the writes that complete between the margins. It is apart from the set-up and the report
// so that it is compiled at full optimisation.
#pragma once

#include <span>
#include <string>

#include "perf/common/buffer.hpp"
#include "perf/common/endpoint.hpp"
#include "perf/mesh/group.hpp"

namespace mrc::perf {

// This rank's end of one pair of ranks.
struct MeshFlow {
  std::string name;  // The name is the pair's index, which is its key in the ranks' messages.
  uint32_t peer;
  bool sends;
  size_t offset = 0;  // A flow that receives has its data at this offset in our target buffer.
  uint64_t remote_address = 0;
  uint32_t remote_key = 0;
  uint64_t measured = 0;  // This many writes completed between the margins.
};

// Each flow has options.endpoint.qps consecutive QPs of `endpoint`, in the order of `flows`.
void write_flows(const MeshOptions& options, Endpoint& endpoint, const Buffer& source,
                 std::span<MeshFlow> flows, Group& group);

}  // namespace mrc::perf
