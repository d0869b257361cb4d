// Everything needed to send a frame to one remote QP: the prebuilt headers, the EVs, and the next
// hop on each plane. The requester and the responder of a QP share one Peer.
//
// A plane is one of the parallel networks, each with its own port. An EV (entropy value) is the
// value in a packet's headers that selects one path through a plane.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "link/engine_shared.hpp"
#include "wire/frame_writer.hpp"

namespace mrc::transport {

class Peer : NonMovable {
 public:
  // Names the remote QP, and says how to address packets to it.
  struct Identity {
    wire::IpAddress address;
    uint32_t qpn;
    // 0 selects the default hop limit.
    uint8_t hop_limit = 0;
    // This is the DSCP of data packets, new or resent. 0 selects the DSCPs in the Settings.
    uint8_t dscp = 0;
    // If this is set, frames get this encapsulation, such as SRv6, in place of the one that the
    // device's routing settings give. Set it for EVs that spell out whole paths, as those that a
    // controller lists do.
    std::optional<path::EvEncapsulation> outer_headers;
    // Frames to this device's own address normally take the outbox's loopback queue. If this is
    // set, they leave through a port.
    bool over_the_wire = false;
  };

  // `node` has the next hops to the peer, and must outlive the Peer. `plan` holds the EVs of a
  // controller's profile (see EvPlan in policy.hpp). If `plan` is null, the Peer uses the EVs of
  // the config file.
  Peer(EngineShared& shared, path::RemoteNode& node, const Identity& identity,
       std::shared_ptr<const EvPlan> plan = nullptr);

  const std::shared_ptr<const EvPlan>& plan() const { return plan_; }
  // Switches to the EVs of `plan`, or to those of the config file if `plan` is null. The prebuilt
  // headers stay, so the new plan must have the same outer headers as the old plan.
  void apply(std::shared_ptr<const EvPlan> plan);

  const wire::IpAddress& address() const { return identity_.address; }
  // Returns whether frames to the peer take the loopback queue.
  bool is_self() const { return is_self_; }
  uint32_t qpn() const { return identity_.qpn; }
  // A plan has one EvProfile for each distance that a peer can have. These two functions return the
  // EvProfile for this peer, from the current plan and from `plan`.
  const path::EvProfile& profile() const {
    return profile_in(plan_ ? *plan_ : shared_.configured_evs());
  }
  const path::EvProfile& profile_in(const EvPlan& plan) const {
    return plan[std::min(static_cast<size_t>(reach_), plan.size() - 1)];
  }
  // Returns a view of `profile` that tells which of its EVs the denylist allows to this peer.
  path::PathsToPeer paths(const path::EvProfile& profile) const {
    return {profile, shared_.policy().denylist, path::Location::of(shared_.settings.address),
            path::Location::of(identity_.address)};
  }
  // Returns a round robin over the EVs, for packets that belong to no requester. A requester keeps
  // its own EvSet, which also tracks the EVs' health.
  path::EvRotation& evs() { return evs_; }
  // Returns the EV for the response to a packet that arrived on `plane`. `entropy` is the EV as
  // that packet's headers carried it. With the EVs of a configured Clos topology, the response
  // retraces the packet's path, which has just worked. With other EVs, or if that path is denied,
  // the EV is the next of evs(), on `plane` if possible. The reference is valid until the next
  // call.
  const path::Ev& reply_ev(path::Plane plane, wire::Entropy entropy);

  // Returns the next EV of evs() that is not denied, on `plane` if possible. The search tries only
  // a few EVs of each plane. If it fails, the result may be `otherwise`, or another EV whose path
  // is denied.
  const path::Ev& next_allowed(path::Plane plane, const path::Ev& otherwise);

  // A plane is linked if this device's port is up and the next hop is resolved. A plane is open if
  // it is linked and its queue in the outbox accepts data now. A plane is reported down if the peer
  // says that the peer's own port on the plane is down.
  path::PlaneSet open_planes() const { return planes_among(shared_.outbox.open()); }
  path::PlaneSet linked_planes() const { return planes_among(shared_.outbox.linked()); }
  path::PlaneSet reported_down() const { return node_.reported_down(); }
  path::PlaneRecords& plane_records() { return node_.records(); }

  wire::TrafficClass data_class(bool resend) const { return resend ? resend_class_ : data_class_; }
  // Returns the traffic class of acknowledgements and other control packets, which carry no data.
  wire::TrafficClass control_class() const {
    return wire::TrafficClass::of(shared_.settings.dscp_control, wire::Ecn::kNotCapable);
  }

  // Notes the source MAC of a frame from the peer. If `plane` has no next hop yet, that MAC becomes
  // the next hop, and the plane counts as resolved. Neighbour discovery may replace the MAC later.
  void heard_from(path::Plane plane, const wire::MacAddress& sender) {
    if (!node_.resolved().contains(plane) && sender.is_unicast()) node_.set_next_hop(plane, sender);
  }

  // Calls `write` with a FrameWriter, and queues the frame on the plane of `ev`. `body_size` counts
  // the bytes that `write` appends after the BTH. Returns false, and counts no drop, if the outbox
  // has no room or the plane has no next hop. A sender of data first checks open_planes().
  template <typename Write>
  bool send(const path::Ev& ev, wire::TrafficClass traffic_class, size_t body_size, Write write) {
    return queue_frame(ev, write, [&](uint8_t* buffer, const wire::Link& link) {
      return wire::FrameWriter(buffer, link, headers_, ev.bits, traffic_class, body_size);
    });
  }
  // Acts like send() for a data packet. Most are as long as the one before, so they have a template
  // of their own, which keeps its lengths.
  template <typename Write>
  bool send_data(const path::Ev& ev, bool resend, size_t body_size, Write write) {
    return queue_frame(ev, write, [&](uint8_t* buffer, const wire::Link& link) {
      return wire::FrameWriter(buffer, link, data_headers(resend, body_size), ev.bits);
    });
  }

  // The next three functions serve a caller that builds a run of data packets itself. `plane` must
  // be resolved.
  const wire::FrameTemplate& data_headers(bool resend, size_t body_size) {
    data_headers_.fit(data_class(resend), body_size);
    return data_headers_;
  }
  Outbox::QueueIndex queue_of(path::Plane plane) const {
    return is_self_ ? Outbox::kLoopback : plane;
  }
  void write_link_header(path::Plane plane, wire::LinkHeader& header) const {
    header.size = headers_.write_link(header.bytes.data(), link_of(plane));
    node_.write_next_hop(plane, header.bytes.data());
  }

  // Sends a packet whose body is one `Header`. `fill` is called with the FrameWriter and the
  // header. A packet that cannot be queued is counted as dropped, and the protocol recovers as from
  // any loss.
  template <typename Header, typename Fill>
  bool send_control(const path::Ev& ev, wire::TrafficClass traffic_class, Fill fill) {
    const bool sent = send(ev, traffic_class, sizeof(Header), [&](wire::FrameWriter& writer) {
      fill(writer, writer.append<Header>());
    });
    if (!sent) {
      shared_.counters.drop(node_.resolved().contains(ev.plane) ? Drop::kNoTransmitRoom
                                                                : Drop::kNoNextHop);
    }
    return sent;
  }

 private:
  template <typename Write, typename MakeWriter>
  bool queue_frame(const path::Ev& ev, Write write, MakeWriter make_writer) {
    const path::Plane plane = ev.plane;
    const Outbox::QueueIndex queue = queue_of(plane);
    Outbox& outbox = shared_.outbox;
    uint8_t* buffer = outbox.buffer_for(queue);
    if (buffer == nullptr || !node_.resolved().contains(plane)) return false;
    wire::FrameWriter writer = make_writer(buffer, link_of(plane));
    node_.write_next_hop(plane, buffer);
    write(writer);
    outbox.commit(queue, writer.finish());
    return true;
  }

  // The link's destination is not the next hop, which the caller writes over it.
  const wire::Link& link_of(path::Plane plane) const {
    return shared_.settings.links[is_self_ ? 0 : plane];
  }

  // Returns the planes on which this peer can be reached through the outbox's `queues`.
  path::PlaneSet planes_among(path::PlaneSet queues) const {
    if (!is_self_) return queues & node_.resolved();
    return queues.contains(Outbox::kLoopback) ? node_.resolved() : path::PlaneSet();
  }

  // Returns the reverse of the path that `entropy` names, or null if the reverse is unknown.
  const path::Ev* reverse_path(path::Plane plane, wire::Entropy entropy);

  wire::FrameTemplate headers_;
  wire::FrameTemplate data_headers_ = headers_;
  EngineShared& shared_;
  path::RemoteNode& node_;
  Identity identity_;
  bool is_self_;
  wire::TrafficClass data_class_;
  wire::TrafficClass resend_class_;
  path::Reach reach_;
  std::shared_ptr<const EvPlan> plan_;
  path::EvRotation evs_;
  // This holds the result of reverse_path().
  path::Ev reverse_ev_;
};

}  // namespace mrc::transport
