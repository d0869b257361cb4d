// Blocking calls that send endpoint operations and wait for the responses. An endpoint operation is
// an MRC request between two nodes that needs no QP: a port status update, or a probe of one EV
// (entropy value, which selects a path). The requests of one inquire() call are a batch, and a
// process runs one batch at a time.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "runtime/device.hpp"

namespace mrc::runtime {

using EndpointRequest = transport::EndpointOperations::EndpointRequest;
using EndpointResponse = transport::EndpointOperations::EndpointResponse;

// Sends each request once, as soon as its next hop's MAC address is known and at least `gap` after
// the previous request. Returns the responses that have arrived when all are in or `timeout` has
// passed; a lost request is not resent. `timeout` covers the whole batch, so a request whose turn
// has not come by then is never sent. The device must have started, and the caller must not hold
// the device's lock. Throws EAGAIN if another thread's batch does not end within 5 s.
std::vector<EndpointResponse> inquire(Device& device, std::span<const EndpointRequest> requests,
                                      Duration timeout, Duration gap = {});

// Returns a request for inquire(): an EV probe that is as long as a write of `payload` bytes.
// Throws EINVAL if the device cannot send that probe. The device must have started.
EndpointRequest padded_probe(Device& device, const wire::IpAddress& peer, uint32_t plane,
                             uint32_t payload);

// Returns whether the plane's gateway has answered ARP or neighbour discovery, so that its MAC
// address is known. The result is false on a plane without a gateway. The caller holds the device's
// lock.
bool gateway_is_known(Device& device, path::Plane plane);

struct PlaneCheck {
  // This is empty if the next hop's MAC address could not be resolved.
  std::optional<wire::MacAddress> next_hop;
  Duration round_trip{};  // This is 0 if the peer did not respond.
};

// Checks whether a plane works at all. The function resolves the plane's next hop, which without a
// peer can only be a gateway or a fixed address. If a peer is given, the function then repeats an
// EV probe until the peer responds or `timeout` has passed. Each probe is padded to the size of a
// write packet with `payload` bytes, so that too small an MTU shows. `payload` must not exceed the
// device's path MTU. The preconditions are those of inquire().
PlaneCheck try_plane(Device& device, const std::optional<wire::IpAddress>& peer, uint32_t plane,
                     uint32_t payload, Duration timeout);

struct PathToPeer {
  // check_path() knows the EV by this index.
  path::EvIndex index;
  path::EvName name;
};

// Lists the EVs of the config file that QPs may use on this plane to reach the peer, with the
// backups and without the denied EVs. The list is empty if all those EVs take the same path. The
// preconditions are those of inquire().
std::vector<PathToPeer> list_paths(Device& device, const wire::IpAddress& peer, uint32_t plane);

struct PathCheck {
  // This many probes drew a response.
  uint32_t answered = 0;
  // If the caller chose the EVs, these drew a response.
  std::set<path::EvIndex> answered_evs;
  // This holds the peer's own settings, such as its path MTU, if its responses carried them. Only a
  // peer that sends its settings also pads its responses, and so tests the MTU of the way back.
  std::optional<transport::EndpointOperations::PeerInfo> peer;
};

// Measures loss between this node and a peer on one plane. The function sends `probes` EV probes (1
// to 1000), 200 us or more apart, each on an EV of the plane, and resends none. Each probe is
// padded as for try_plane(), and asks for a response of the same length. `timeout` must allow for
// sending them all. `evs` is either empty, or gives each probe's EV as list_paths() numbers them.
// The preconditions are those of inquire().
PathCheck check_path(Device& device, const wire::IpAddress& peer, uint32_t plane, uint32_t payload,
                     uint32_t probes, std::span<const path::EvIndex> evs, Duration timeout);

}  // namespace mrc::runtime
