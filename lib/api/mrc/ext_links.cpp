// The function of mrc_ext.h that checks whether a plane reaches its gateway or a peer.
#include <mrc_ext.h>

#include <bit>
#include <cstring>

#include "api/mrc/handles.hpp"
#include "runtime/inquiry.hpp"

using namespace mrc;
using namespace mrc::api;

MRC_EXPORT int mrc_ext_probe_plane(ibv_context* context, const ibv_gid* peer, uint32_t plane,
                                   uint32_t payload, uint32_t timeout_ms,
                                   mrc_ext_probe_result* result) {
  return or_minus_one(__func__, [&] {
    runtime::Device& device = started_device(context);
    required(result, "result") = {};
    const runtime::PlaneCheck plane_check = runtime::try_plane(
        device,
        peer != nullptr ? std::optional(std::bit_cast<wire::IpAddress>(*peer)) : std::nullopt,
        plane, payload, timeout_ms * 1ms);
    result->has_next_hop = plane_check.next_hop ? 1 : 0;
    if (plane_check.next_hop)
      std::memcpy(result->next_hop, &*plane_check.next_hop, sizeof result->next_hop);
    result->round_trip_ns = plane_check.round_trip.count();
  });
}
