// Blocking calls that send endpoint operations and wait for the responses. An endpoint operation is
// an MRC request between two nodes that needs no QP: a port status update, or a probe of one EV
// (entropy value, which selects a path). A process runs one batch of them at a time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/device.hpp"

namespace mrc::runtime {

using EndpointRequest = transport::EndpointOperations::EndpointRequest;
using EndpointResponse = transport::EndpointOperations::EndpointResponse;

// Sends each request once, as soon as its next hop is known and at least `gap` after the previous
// request. Waits until all have responses or `timeout` has passed. The device must have started,
// and the caller must not hold the device's lock. Throws EAGAIN if another batch does not end in
// time.
std::vector<EndpointResponse> inquire(Device& device, std::span<const EndpointRequest> requests,
                                      Duration timeout, Duration gap = {});

// Returns whether the plane's gateway has answered. The caller holds the device's lock.
bool gateway_is_known(Device& device, path::Plane plane);

struct PlaneCheck {
  std::optional<wire::MacAddress> next_hop;
  Duration round_trip{};  // This is 0 if the peer did not respond.
};

// Resolves a plane's next hop, and then probes the peer, if one is given, with frames as long as a
// write of `payload` bytes. The preconditions are those of inquire().
PlaneCheck try_plane(Device& device, const std::optional<wire::IpAddress>& peer, uint32_t plane,
                     uint32_t payload, Duration timeout);

struct PathCheck {
  uint32_t answered = 0;
  // This is set if the peer describes itself. Such a peer has answered each probe with a frame of
  // the same length.
  std::optional<transport::EndpointOperations::PeerInfo> peer;
};

// Sends the peer `probes` frames as long as a write of `payload` bytes, over the plane's EVs, and
// asks for responses of the same length. The preconditions are those of inquire().
PathCheck check_path(Device& device, const wire::IpAddress& peer, uint32_t plane, uint32_t payload,
                     uint32_t probes, Duration timeout);

}  // namespace mrc::runtime
