#pragma once

#include "transport/context.hpp"
#include "wire/packet.hpp"

namespace mrc::transport {

// Answers an EV probe or a port status update. They belong to the node, not to a QP.
void answer_endpoint_request(Context& context, const wire::Packet& request, path::Plane plane);

}  // namespace mrc::transport
