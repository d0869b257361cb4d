#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/device.hpp"

namespace mrc::runtime {

using EndpointRequest = transport::EndpointOperations::EndpointRequest;
using EndpointResponse = transport::EndpointOperations::EndpointResponse;

// Sends each question once, as soon as its next hop is known, and waits until all are answered or
// the time is up. The device must have started, and the caller must not hold its lock. Throws
// EAGAIN if another inquiry does not end in time. Questions leave at least `gap` apart.
std::vector<EndpointResponse> inquire(Device& device, std::span<const EndpointRequest> questions,
                                      Duration timeout, Duration gap = {});

// Returns whether the plane's gateway has answered. The caller holds the device's lock.
bool gateway_is_known(Device& device, path::Plane plane);

struct PlaneCheck {
  std::optional<wire::MacAddress> next_hop;
  Duration round_trip{};  // 0: no answer
};

// Seeks a plane's next hop, and then probes the peer, if there is one, with frames as long as a
// write of `payload` bytes. It needs what inquire() needs.
PlaneCheck try_plane(Device& device, const std::optional<wire::IpAddress>& peer, uint32_t plane,
                     uint32_t payload, Duration timeout);

struct PathCheck {
  uint32_t answered = 0;
  // A peer that describes itself has answered each probe with a frame of the same length.
  std::optional<transport::EndpointOperations::PeerFacts> peer;
};

// Sends the peer `probes` frames as long as a write of `payload` bytes, over the plane's EVs, and
// asks for answers as long. It needs what inquire() needs.
PathCheck check_path(Device& device, const wire::IpAddress& peer, uint32_t plane, uint32_t payload,
                     uint32_t probes, Duration timeout);

}  // namespace mrc::runtime
