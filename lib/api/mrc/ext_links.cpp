// The functions of mrc_ext.h that check whether a plane reaches its gateway or a peer.
#include <mrc_ext.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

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

MRC_EXPORT int mrc_ext_probe_burst(ibv_context* context, mrc_ext_probe* probes, size_t count,
                                   uint32_t timeout_ms) {
  return or_minus_one(__func__, [&] {
    constexpr int64_t kMostProbes = 4096;
    check_limit("count", static_cast<int64_t>(count), 1, kMostProbes);
    const std::span burst(&required(probes, "probes"), count);
    runtime::Device& device = started_device(context);
    std::vector<runtime::EndpointRequest> requests;
    for (mrc_ext_probe& probe : burst) {
      requests.push_back(runtime::padded_probe(device, std::bit_cast<wire::IpAddress>(probe.peer),
                                               probe.plane, probe.payload));
      probe.round_trip_ns = 0;
    }
    for (const auto& response : runtime::inquire(device, requests, timeout_ms * 1ms))
      burst[response.request_index].round_trip_ns = std::max(response.round_trip, 1ns).count();
  });
}
