#include "runtime/inquiry.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <numeric>
#include <thread>

#include "base/error.hpp"

namespace mrc::runtime {
namespace {

// Releases an engine's lock for as long as this object lives.
struct Unlocked : NonMovable {
  explicit Unlocked(std::unique_lock<EngineLock>& held) : lock(held) { lock.unlock(); }
  ~Unlocked() { lock.lock(); }
  std::unique_lock<EngineLock>& lock;
};

void check_probe_arguments(const config::DeviceConfig& config,
                           const std::optional<wire::IpAddress>& peer, uint32_t plane,
                           uint32_t payload) {
  check_limit("plane", plane, 0, config.planes() - 1);
  check_limit("payload", payload, 0, config.largest_path_mtu());
  if (!peer) return;
  config.transport.check_peer_address(*peer);
  if (peer == config.transport.address)
    throw Error(EINVAL, "{} is this node's own address; name another node", peer->to_string());
}

// Waits for one round trip to the peer, so that the plane's next hop is the right one. Where planes
// share a switch, each port of the peer answers our neighbour request, and the port of another
// plane may answer first. The caller must keep a Directory::Hold on the peer, which keeps the
// peer's entry in the table of remote nodes, or the next hop is forgotten again.
void settle_next_hop(Device& device, const wire::IpAddress& peer, path::Plane plane) {
  constexpr Duration kTimeout = 100ms;
  const EndpointRequest probe{.to = peer, .plane = plane};
  inquire(device, {&probe, 1}, kTimeout);
}

const path::EvProfile& configured_profile(const transport::EngineShared& shared,
                                          const wire::IpAddress& peer) {
  return shared.configured_evs()[static_cast<size_t>(shared.reach_of(peer))];
}

}  // namespace

std::vector<EndpointResponse> inquire(Device& device, std::span<const EndpointRequest> requests,
                                      Duration timeout, Duration gap) {
  static std::timed_mutex one_at_a_time;
  const std::unique_lock turn(one_at_a_time, std::chrono::system_clock::now() + 5s);
  if (!turn) throw Error(EAGAIN, "other endpoint operations are under way; try again");

  auto held = device.lock_for_query();
  EngineSlot& first = device.engines().node_engine();
  transport::EndpointOperations& endpoint = first.engine().agent().endpoint();
  std::deque<transport::Directory::Hold> nodes;
  for (const EndpointRequest& request : requests) {
    nodes.emplace_back(first.shared().directory, first.shared().settings, request.to);
  }
  std::vector<size_t> unsent(requests.size());
  std::iota(unsent.begin(), unsent.end(), 0);
  endpoint.begin_batch(requests.size());

  Instant last_sent = kLongAgo;
  for (const Instant start = Runner::now();;) {
    first.runner().poll();
    const Instant now = Runner::now();
    std::erase_if(unsent, [&](size_t index) {
      if (now - last_sent < gap || !endpoint.send_from_batch(index, requests[index], now))
        return false;
      last_sent = now;
      return true;
    });
    first.runner().send_now(now);
    if (endpoint.responses().size() == requests.size() || now - start >= timeout)
      return endpoint.responses();
    if (now - start > 200us) first.runner().wake_background();
    held.unlock();
    // Most responses take microseconds, so the loop yields at first and sleeps only later.
    now - start > 200us ? std::this_thread::sleep_for(200us) : std::this_thread::yield();
    held.lock();
  }
}

EndpointRequest padded_probe(Device& device, const wire::IpAddress& peer, uint32_t plane,
                             uint32_t payload) {
  check_probe_arguments(device.config(), peer, plane, payload);
  return {.to = peer, .plane = static_cast<path::Plane>(plane), .padded_to_payload = payload};
}

bool gateway_is_known(Device& device, path::Plane plane) {
  return device.engines().node_engine().engine().agent().neighbours().gateway(plane).has_value();
}

PlaneCheck try_plane(Device& device, const std::optional<wire::IpAddress>& peer, uint32_t plane,
                     uint32_t payload, Duration timeout) {
  constexpr Duration kProbeInterval = 100ms;
  auto held = device.lock_for_query();
  check_probe_arguments(device.config(), peer, plane, payload);
  EngineSlot& first = device.engines().node_engine();
  const transport::Settings& settings = first.shared().settings;
  const EndpointRequest probe{.to = peer.value_or(settings.address),
                              .plane = static_cast<path::Plane>(plane),
                              .padded_to_payload = payload};
  const transport::Directory::Hold node(first.shared().directory, settings, probe.to);

  if (peer) {
    const Unlocked meanwhile(held);
    settle_next_hop(device, *peer, probe.plane);
  }

  PlaneCheck plane_check;
  for (const Instant end = Runner::now() + timeout;;) {
    plane_check.next_hop = first.engine().agent().neighbours().gateway(probe.plane);
    if (settings.has_fixed_next_hop(probe.plane) ||
        (peer && node.node().resolved().contains(probe.plane)))
      plane_check.next_hop = node.node().next_hop(probe.plane);
    const Duration left = end - Runner::now();
    if (plane_check.round_trip > 0ns || left <= 0ns || (!peer && plane_check.next_hop))
      return plane_check;
    first.runner().notify_work();
    const Unlocked meanwhile(held);
    if (!plane_check.next_hop) {
      std::this_thread::sleep_for(1ms);
    } else if (const auto answers = inquire(device, {&probe, 1}, std::min(left, kProbeInterval));
               !answers.empty()) {
      plane_check.round_trip = std::max(answers[0].round_trip, 1ns);
    }
  }
}

std::vector<PathToPeer> list_paths(Device& device, const wire::IpAddress& peer, uint32_t plane) {
  const auto held = device.lock_for_query();
  check_probe_arguments(device.config(), peer, plane, 0);
  const transport::EngineShared& shared = device.engines().node_engine().shared();
  const path::EvProfile& profile = configured_profile(shared, peer);
  if (!profile.has_distinct_paths() || !profile.names_its_evs()) return {};
  const path::PathsToPeer allowed{profile, shared.policy().denylist,
                                  path::Location::of(shared.settings.address),
                                  path::Location::of(peer)};
  std::vector<PathToPeer> paths;
  for (const path::Ev& ev : profile.all()) {
    if (ev.plane == plane && allowed.allows(ev)) paths.push_back({ev.index, profile.name_of(ev)});
  }
  return paths;
}

PathCheck check_path(Device& device, const wire::IpAddress& peer, uint32_t plane, uint32_t payload,
                     uint32_t probes, std::span<const path::EvIndex> evs, Duration timeout) {
  // The probes are paced, so that they overflow no queue by themselves.
  constexpr Duration kGap = 200us;
  constexpr uint32_t kMostProbes = 1000;
  check_probe_arguments(device.config(), peer, plane, payload);
  check_limit("probes", probes, 1, kMostProbes);
  if (!evs.empty() && evs.size() != probes)
    throw Error(EINVAL, "{} probes need as many EVs, not {}", probes, evs.size());
  std::vector<EndpointRequest> requests(probes, {.to = peer,
                                                 .plane = static_cast<path::Plane>(plane),
                                                 .padded_to_payload = payload,
                                                 .checks_path = true});
  auto held = device.lock_for_query();
  transport::EngineShared& shared = device.engines().node_engine().shared();
  const auto known = configured_profile(shared, peer).all();
  for (size_t probe = 0; probe < evs.size(); ++probe) {
    if (evs[probe] >= known.size() || known[evs[probe]].plane != plane)
      throw Error(EINVAL, "plane {} has no EV with the index {}", plane, evs[probe]);
    requests[probe].ev_index = evs[probe];
  }
  const transport::Directory::Hold node(shared.directory, shared.settings, peer);
  const Unlocked meanwhile(held);
  settle_next_hop(device, peer, requests[0].plane);
  PathCheck check;
  for (const EndpointResponse& response : inquire(device, requests, timeout, kGap)) {
    ++check.answered;
    if (!evs.empty()) check.answered_evs.insert(evs[response.request_index]);
    check.peer = response.peer;
  }
  return check;
}

}  // namespace mrc::runtime
