#include "node/endpoint_operations.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "link/peer.hpp"
#include "wire/path_check.hpp"

namespace mrc::transport {
namespace {

using wire::EndpointOperation;

// Port status updates may be lost or reordered. A change is therefore sent a few times, and the
// status is repeated for as long as any port is lost. A report that is not repeated expires.
constexpr unsigned kQuickRounds = 3;
constexpr Duration kQuickRepeat = 2ms;
constexpr Duration kSlowRepeat = 250ms;
constexpr Duration kReportLasts = 1s;
constexpr Duration kRetryStatus = 100us;
// The id of a port status update has this bit set, and the id of a batch's request does not.
constexpr uint16_t kUpdateId = 0x8000;

constexpr size_t kWriteHeaders =
    sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth) + sizeof(wire::ImmDt);
constexpr std::array<uint8_t, wire::kMaxPathMtu + kWriteHeaders> kZeros{};

void start_response(wire::FrameWriter& writer, wire::Eeth& eeth, const wire::Packet& request) {
  const auto& erth = request.control<wire::Erth>();
  writer.start(wire::Opcode::kEndpointResponse, wire::Psn(request.bth->psn().value() & 0xFFFF));
  eeth.set_operation(erth.operation());
  eeth.timestamp.set(erth.time.echo());
}

// Returns whether a request to this node's own address still goes out through a port. Only an outer
// header can route such a request into the fabric and back.
bool leaves_the_node(const EndpointOperations::EndpointRequest& request) {
  return request.outer_headers &&
         request.outer_headers->encapsulation != wire::Encapsulation::kNone;
}

}  // namespace

void EndpointOperations::on_request(const wire::Packet& request, path::Plane plane,
                                    const std::optional<wire::MacAddress>& gateway, Instant now) {
  const auto& erth = request.control<wire::Erth>();
  if (erth.operation() > EndpointOperation::kEvProbe || !request.source().is_unicast()) {
    return shared_.counters.drop(Drop::kMalformed);
  }
  const Settings& settings = shared_.settings;
  Directory::Entry* entry = shared_.directory.find(request.source());
  if (entry != nullptr && erth.operation() == EndpointOperation::kPortStatus) {
    ++shared_.counters.port_updates_received;
    const auto working = path::PlaneSet::of_mask(erth.port_status.get() >> settings.first_port_bit);
    entry->node.set_reported_down(path::PlaneSet::first(settings.planes()) - working);
    entry->report_expires = now + kReportLasts;
    reports_.push(*entry, entry->expiry_link);
  }
  if (!settings.answers_for_host() && request.source() != settings.address) return;

  const bool checks_path =
      erth.operation() == EndpointOperation::kEvProbe &&
      wire::find_path_check<wire::Erth, wire::PathCheckRequest>(request) != nullptr;
  // The response to a path check leaves by the next hop that data would take.
  const wire::MacAddress sender =
      checks_path ? gateway.value_or(request.ethernet->source) : request.ethernet->source;
  path::RemoteNode requester_node;
  requester_node.set_next_hop(plane, settings.has_fixed_next_hop(plane)
                                         ? settings.fixed_next_hop(request.source(), plane)
                                         : sender);
  Peer requester(shared_, requester_node, {request.source(), wire::kEndpointQpn});
  if (checks_path) return answer_path_check(request, plane, gateway, requester);
  requester.send_control<wire::Eeth>(
      requester.reply_ev(plane, request.entropy()), requester.control_class(),
      [&](wire::FrameWriter& writer, wire::Eeth& eeth) { start_response(writer, eeth, request); });
}

// The response is padded only to the request's length, so a forged request amplifies nothing.
void EndpointOperations::answer_path_check(const wire::Packet& request, path::Plane plane,
                                           const std::optional<wire::MacAddress>& gateway,
                                           Peer& requester) {
  const Settings& settings = shared_.settings;
  constexpr size_t kHeaders = sizeof(wire::Eeth) + sizeof(wire::PathCheckResponse);
  const size_t size =
      std::clamp(wire::body_size(request), kHeaders, settings.largest_path_mtu + kWriteHeaders);
  const auto write = [&](wire::FrameWriter& writer) {
    start_response(writer, writer.append<wire::Eeth>(), request);
    auto& check = writer.append<wire::PathCheckResponse>();
    check.planes = settings.planes();
    check.plane = plane;
    check.next_hop = settings.has_fixed_next_hop(plane) || gateway ? wire::NextHopState::kKnown
                     : settings.port_addresses[plane].gateway ? wire::NextHopState::kGatewaySilent
                                                              : wire::NextHopState::kOnLink;
    check.path_mtu.set(static_cast<uint16_t>(settings.largest_path_mtu));
    check.mac = settings.links[plane].source;
    writer.append_payload(kZeros.data(), size - kHeaders);
  };
  if (!requester.send(requester.reply_ev(plane, request.entropy()), requester.data_class(false),
                      size, write))
    shared_.counters.drop(Drop::kNoTransmitRoom);
}

void EndpointOperations::on_response(const wire::Packet& response, path::Plane plane, Instant now) {
  const uint32_t id = response.bth->psn().value();
  if ((id & kUpdateId) != 0) return;
  const size_t index = (id - first_batch_id_) % kUpdateId;
  if (index >= pending_.size() || pending_[index].sent_at == kNever ||
      pending_[index].to != response.source()) {
    // The request may have been that of another process which shares the ports.
    if (!shared_.settings.sharing) shared_.counters.drop(Drop::kStrayResponse);
    return;
  }
  responses_.push_back({index, plane, now - std::exchange(pending_[index].sent_at, kNever),
                        peer_info_in(response, plane)});
}

std::optional<EndpointOperations::PeerInfo> EndpointOperations::peer_info_in(
    const wire::Packet& response, path::Plane plane) const {
  const auto* check = wire::find_path_check<wire::Eeth, wire::PathCheckResponse>(response);
  if (check == nullptr) return std::nullopt;
  // If this node also finds the peer on the link, a router is answering for both ends, as with
  // proxy ARP, and the peer needs no gateway.
  const Settings& settings = shared_.settings;
  const bool is_routed =
      response.ethernet->source != check->mac &&
      (settings.has_fixed_next_hop(plane) || settings.port_addresses[plane].gateway);
  return PeerInfo{check->planes, check->plane, check->path_mtu.get(), response.bth->p_key.get(),
                  check->next_hop == wire::NextHopState::kGatewaySilent ||
                      (check->next_hop == wire::NextHopState::kOnLink && is_routed)};
}

void EndpointOperations::set_lost_ports(path::PlaneSet lost) {
  if (std::exchange(lost_, lost) == lost) return;
  rounds_since_change_ = 0;
  next_round_ = kLongAgo;
}

// A node needs no update unless a port of this device has been lost at some time.
void EndpointOperations::add(Directory::Entry& entry) {
  if (entry.address == shared_.settings.address) return;
  (rounds_since_change_ > 0 ? to_update_ : updated_).push(entry, entry.status_link);
}

Instant EndpointOperations::run(Instant now) {
  if (now >= next_round_) {
    to_update_.push_all(updated_);
    const bool quick = ++rounds_since_change_ < kQuickRounds;
    next_round_ = quick ? now + kQuickRepeat : lost_.empty() ? kNever : now + kSlowRepeat;
  }
  for (size_t done = 0; done < kMostPeersAtOnce && next_expiry() <= now; ++done)
    reports_.pop().node.set_reported_down({});
  const Instant due = std::min(next_round_, next_expiry());
  for (size_t done = 0; done < kMostPeersAtOnce && !to_update_.empty(); ++done) {
    Directory::Entry& entry = to_update_.front();
    const bool sent = send_port_status(entry.address, entry.node, now);
    (sent ? updated_ : to_update_).push(entry, entry.status_link);
    if (!sent) break;
  }
  return to_update_.empty() ? due : std::min(due, now + kRetryStatus);
}

// Sends the update on every plane that has a link and a next hop. Returns false, and sends nothing,
// if any of those planes has no room.
bool EndpointOperations::send_port_status(const wire::IpAddress& address, path::RemoteNode& node,
                                          Instant now) {
  const path::PlaneSet planes = shared_.outbox.linked() & node.resolved();
  if (!(planes - shared_.outbox.open()).empty()) return false;
  const unsigned status = (path::PlaneSet::first(shared_.settings.planes()) - lost_).mask();
  for (const path::Plane plane : planes) {
    const EndpointRequest update{.to = address,
                                 .plane = plane,
                                 .operation = EndpointOperation::kPortStatus,
                                 .port_status = status};
    if (send_request(update, node, ++last_id_ | kUpdateId, now))
      ++shared_.counters.port_updates_sent;
  }
  return true;
}

void EndpointOperations::begin_batch(size_t requests) {
  first_batch_id_ += pending_.size();
  // Processes that share the ports must not take each other's responses.
  if (shared_.settings.sharing) first_batch_id_ = static_cast<uint16_t>(shared_.random.next());
  responses_.clear();
  responses_.reserve(requests);
  pending_.assign(requests, {});
}

bool EndpointOperations::send_from_batch(size_t index, const EndpointRequest& request,
                                         Instant now) {
  const bool has_room = shared_.outbox.open().contains(request.plane) ||
                        (request.to == shared_.settings.address && !leaves_the_node(request));
  if (!has_room || !send_request(request, shared_.directory.find(request.to)->node,
                                 (first_batch_id_ + index) % kUpdateId, now))
    return false;
  pending_[index] = {request.to, now};
  return true;
}

bool EndpointOperations::send_request(const EndpointRequest& request, path::RemoteNode& node,
                                      uint16_t id, Instant now) {
  const size_t padding = request.padded_to_payload
                             ? *request.padded_to_payload + kWriteHeaders - sizeof(wire::Erth)
                             : 0;
  Peer peer(shared_, node,
            {.address = request.to,
             .qpn = wire::kEndpointQpn,
             .outer_headers = request.outer_headers,
             .over_the_wire = leaves_the_node(request)});
  const bool is_status = request.operation == EndpointOperation::kPortStatus;
  const wire::TrafficClass traffic_class =
      request.dscp ? wire::TrafficClass::of(*request.dscp, wire::Ecn::kNotCapable)
      : is_status  ? peer.control_class()
                   : peer.data_class(false);
  path::Ev ev = request.outer_headers ? path::Ev{request.path, request.plane}
                                      : peer.evs().next_on(request.plane);
  if (request.ev_index) {
    ev = peer.profile().all()[*request.ev_index];
  } else if (request.checks_path) {
    // A path check avoids denied paths, because such a path may be dead and carries no data.
    if (const path::Ev& allowed = peer.next_allowed(request.plane, ev); allowed.plane == ev.plane)
      ev = allowed;
  }
  return peer.send(ev, traffic_class, sizeof(wire::Erth) + padding, [&](wire::FrameWriter& writer) {
    writer.start(wire::Opcode::kEndpointRequest, wire::Psn(id));
    auto& erth = writer.append<wire::Erth>();
    erth.operation_bits = static_cast<uint8_t>(request.operation);
    erth.port_status.set(request.port_status << shared_.settings.first_port_bit);
    if (!is_status) erth.time.stamp(now.time_since_epoch().count());
    const bool has_check = request.checks_path && padding > 0;
    if (has_check) writer.append<wire::PathCheckRequest>();
    writer.append_payload(kZeros.data(),
                          padding - (has_check ? sizeof(wire::PathCheckRequest) : 0));
  });
}

}  // namespace mrc::transport
