#include "transport/endpoint.hpp"

#include "transport/peer.hpp"

namespace mrc::transport {

void answer_endpoint_request(Context& context, const wire::Packet& request, path::Plane plane) {
  const auto& erth = request.control<wire::Erth>();
  if (erth.operation() > wire::EndpointOperation::kEvProbe || !request.source().is_unicast()) {
    return context.counters.drop(Drop::kMalformed);
  }
  Peer asker(context, {request.source(), wire::kEndpointQpn});
  asker.heard_from(plane, request.ethernet->source);
  asker.send_control<wire::Eeth>(plane, asker.control_class(),
                                 [&](wire::FrameWriter& writer, wire::Eeth& eeth) {
                                   writer.start(wire::Opcode::kEndpointResponse,
                                                wire::Psn(request.bth->psn().value() & 0xFFFF));
                                   eeth.set_operation(erth.operation());
                                   eeth.timestamp.set(erth.time.echo());
                                 });
}

}  // namespace mrc::transport
