// mrc_ext.h: trying a plane.
#include <mrc_ext.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <thread>

#include "api/handles.hpp"
#include "control/service.hpp"
#include "engine/inquiry.hpp"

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

struct Unlocked : Pinned {
  explicit Unlocked(engine::Device::Lock& held) : lock(held) { lock.unlock(); }
  ~Unlocked() { lock.lock(); }
  engine::Device::Lock& lock;
};

void try_plane(engine::Device& device, const ibv_gid* gid, path::Plane plane, uint32_t payload,
               Duration patience, mrc_ext_probe_result& result) {
  constexpr Duration kProbeInterval = 100ms;
  auto held = device.lock();
  engine::Worker& first = device.workers()[0];
  const transport::Settings& settings = first.context->settings;
  const wire::IpAddress peer = gid != nullptr ? peer_address(device, *gid) : settings.address;
  const transport::Directory::Hold node(first.context->directory, settings, peer);
  const engine::Question probe{.to = peer, .plane = plane, .as_long_as_write = payload};

  for (const Instant end = engine::Runner::now() + patience;;) {
    auto next_hop = first.engine->agent().neighbours().gateway(plane);
    if (settings.has_fixed_next_hop(plane) ||
        (gid != nullptr && node.node().resolved().contains(plane))) {
      next_hop = node.node().next_hop(plane);
    }
    result.has_next_hop = next_hop ? 1 : 0;
    if (next_hop) std::memcpy(result.next_hop, &*next_hop, sizeof result.next_hop);
    const Duration left = end - engine::Runner::now();
    if (result.round_trip_ns != 0 || left <= 0ns || (gid == nullptr && next_hop)) return;
    first.runner->left_work();
    const Unlocked meanwhile(held);
    if (!next_hop) {
      std::this_thread::sleep_for(1ms);
    } else if (const auto answers = inquire(device, {&probe, 1}, std::min(left, kProbeInterval));
               !answers.empty()) {
      result.round_trip_ns = std::max<int64_t>(answers[0].round_trip.count(), 1);
    }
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
      control::start(device);
      check_limit("plane", plane, 0, device.context().settings.planes() - 1);
      check_limit("payload", payload, 0, device.config().largest_path_mtu());
    }
    try_plane(device, peer, static_cast<path::Plane>(plane), payload, timeout_ms * 1ms,
              required(result, "result") = {});
  });
}
