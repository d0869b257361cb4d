// mrc_ext.h: trying a plane.
#include <mrc_ext.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <thread>

#include "api/handles.hpp"

using namespace mrc;
using namespace mrc::api;

namespace {

wire::IpAddress peer_address(const engine::Device& device, const ibv_gid& gid) {
  const auto peer = std::bit_cast<wire::IpAddress>(gid);
  const wire::IpAddress& own = device.config().transport.address;
  if (!peer.is_unicast() || peer.is_v4() != own.is_v4() || peer == own) {
    throw Error(EINVAL, "{} is not another node's address of the same family as ours, {}",
                peer.to_string(), own.to_string());
  }
  return peer;
}

void try_plane(engine::Device& device, const ibv_gid* gid, path::Plane plane, uint32_t payload,
               Duration patience, mrc_ext_probe_result& result) {
  constexpr Duration kProbeInterval = 100ms;
  static std::mutex one_at_a_time;
  const std::lock_guard turn(one_at_a_time);
  auto held = device.lock();
  engine::Worker& first = device.workers()[0];
  transport::NodeAgent& agent = first.engine->agent();
  const transport::Settings& settings = first.context->settings;
  const wire::IpAddress peer = gid != nullptr ? peer_address(device, *gid) : settings.address;
  const transport::Directory::Hold node(first.context->directory, settings, peer);

  Instant next_probe = kLongAgo;
  for (const Instant end = engine::Runner::now() + patience;;) {
    const Instant now = engine::Runner::now();
    auto next_hop = agent.neighbours().gateway(plane);
    if (settings.has_fixed_next_hop(plane) ||
        (gid != nullptr && node.node().resolved().contains(plane))) {
      next_hop = node.node().next_hop(plane);
    }
    result.has_next_hop = next_hop ? 1 : 0;
    if (next_hop) std::memcpy(result.next_hop, &*next_hop, sizeof result.next_hop);
    if (const auto time = agent.endpoint().probe_round_trip(); time && next_probe != kLongAgo) {
      result.round_trip_ns = std::max<int64_t>(time->count(), 1);
      return;
    }
    if (now >= end || (gid == nullptr && next_hop)) return;
    if (next_hop && now >= next_probe) {
      agent.endpoint().probe(peer, plane, payload, now);
      next_probe = now + kProbeInterval;
    }
    first.runner->send_now(now);
    held.unlock();
    std::this_thread::sleep_for(1ms);
    held.lock();
  }
}

}  // namespace

MRC_EXPORT int mrc_ext_probe_plane(ibv_context* context, const ibv_gid* peer, uint32_t plane,
                                   uint32_t payload, uint32_t timeout_ms,
                                   mrc_ext_probe_result* result) {
  return or_minus_one(__func__, [&] {
    engine::Device& device = our_context(context).device();
    {
      const auto held = device.lock();
      device.start();
      check_limit("plane", plane, 0, device.context().settings.planes() - 1);
      check_limit("payload", payload, 0, device.config().largest_path_mtu());
    }
    try_plane(device, peer, static_cast<path::Plane>(plane), payload, timeout_ms * 1ms,
              required(result, "result") = {});
  });
}
