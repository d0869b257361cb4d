#include "transport/endpoint_operations.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "transport/peer.hpp"

namespace mrc::transport {
namespace {

using wire::EndpointOperation;

// Updates may be lost or overtaken, so a change is told a few times, and a lost port for as long
// as it is lost. A report that is not repeated lapses.
constexpr unsigned kQuickRounds = 3;
constexpr Duration kQuickRepeat = 2ms;
constexpr Duration kSlowRepeat = 250ms;
constexpr Duration kReportLasts = 1s;
constexpr Duration kRetryStatus = 100us;

}  // namespace

void EndpointOperations::on_request(const wire::Packet& request, path::Plane plane, Instant now) {
  const auto& erth = request.control<wire::Erth>();
  if (erth.operation() > EndpointOperation::kEvProbe || !request.source().is_unicast()) {
    return context_.counters.drop(Drop::kMalformed);
  }
  const Settings& settings = context_.settings;
  Directory::Entry* entry = context_.directory.find(request.source());
  if (entry != nullptr && erth.operation() == EndpointOperation::kPortStatus) {
    ++context_.counters.port_updates_received;
    entry->node.set_reported_down(path::PlaneSet::first(settings.planes()) -
                                  path::PlaneSet::of_mask(erth.port_status.get()));
    entry->report_expires = now + kReportLasts;
  }

  path::RemoteNode way_back;
  way_back.set_next_hop(plane, settings.has_fixed_next_hop(plane)
                                   ? settings.links[plane].destination
                                   : request.ethernet->source);
  Peer asker(context_, way_back, {request.source(), wire::kEndpointQpn});
  asker.send_control<wire::Eeth>(asker.way_back(plane, request.entropy()), asker.control_class(),
                                 [&](wire::FrameWriter& writer, wire::Eeth& eeth) {
                                   writer.start(wire::Opcode::kEndpointResponse,
                                                wire::Psn(request.bth->psn().value() & 0xFFFF));
                                   eeth.set_operation(erth.operation());
                                   eeth.timestamp.set(erth.time.echo());
                                 });
}

void EndpointOperations::on_response(const wire::Packet& response, Instant now) {
  if (response.control<wire::Eeth>().operation() == EndpointOperation::kPortStatus) return;
  if (probe_sent_ == kNever || (response.bth->psn().value() & 0xFFFF) != probe_id_) {
    return context_.counters.drop(Drop::kStrayResponse);
  }
  probe_round_trip_ = now - std::exchange(probe_sent_, kNever);
}

void EndpointOperations::set_lost_ports(path::PlaneSet lost) {
  if (std::exchange(lost_, lost) == lost) return;
  rounds_since_change_ = 0;
  next_round_ = kLongAgo;
}

Instant EndpointOperations::run(Instant now) {
  if (now >= next_round_) {
    ++round_;
    const bool quick = ++rounds_since_change_ < kQuickRounds;
    next_round_ = quick ? now + kQuickRepeat : lost_.empty() ? kNever : now + kSlowRepeat;
  }
  Instant due = next_round_;
  for (auto& [address, entry] : context_.directory.entries()) {
    if (now >= entry.report_expires) {
      entry.node.set_reported_down({});
      entry.report_expires = kNever;
    }
    due = std::min(due, entry.report_expires);
    if (entry.told_in_round == round_ || address == context_.settings.address) continue;
    if (tell_status(address, entry.node)) {
      entry.told_in_round = round_;
    } else {
      due = std::min(due, now + kRetryStatus);
    }
  }
  return due;
}

// On every plane that may work. Returns false if one had no room.
bool EndpointOperations::tell_status(const wire::IpAddress& address, path::RemoteNode& node) {
  const path::PlaneSet planes = context_.outbox.linked() & node.resolved();
  if (!(planes - context_.outbox.open()).empty()) return false;
  for (path::Plane plane = 0; plane < context_.settings.planes(); ++plane) {
    if (planes.contains(plane) &&
        send_request(address, node, plane, EndpointOperation::kPortStatus, 0)) {
      ++context_.counters.port_updates_sent;
    }
  }
  return true;
}

void EndpointOperations::probe(const wire::IpAddress& address, path::Plane plane, uint32_t payload,
                               Instant now) {
  constexpr size_t kWriteHeaders =
      sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth) + sizeof(wire::ImmDt);
  probe_round_trip_.reset();
  send_request(address, context_.directory.find(address)->node, plane, EndpointOperation::kEvProbe,
               payload + kWriteHeaders - sizeof(wire::Erth));
  probe_id_ = last_id_;
  probe_sent_ = now;
}

bool EndpointOperations::send_request(const wire::IpAddress& address, path::RemoteNode& node,
                                      path::Plane plane, EndpointOperation operation,
                                      size_t padding) {
  static constexpr std::array<uint8_t, wire::kFrameCapacity> kZeros{};
  Peer peer(context_, node, {address, wire::kEndpointQpn});
  const bool is_status = operation == EndpointOperation::kPortStatus;
  const wire::Psn id(++last_id_);
  return peer.send(
      peer.evs().next_on(plane), is_status ? peer.control_class() : peer.data_class(false),
      sizeof(wire::Erth) + padding, [&](wire::FrameWriter& writer) {
        writer.start(wire::Opcode::kEndpointRequest, id);
        auto& erth = writer.append<wire::Erth>();
        erth.operation_bits = static_cast<uint8_t>(operation);
        if (is_status) {
          erth.port_status.set((path::PlaneSet::first(context_.settings.planes()) - lost_).mask());
        }
        writer.append_payload(kZeros.data(), padding);
      });
}

}  // namespace mrc::transport
