#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "link/engine_shared.hpp"
#include "wire/frame_writer.hpp"

namespace mrc::transport {

// The way to one remote QP: its prebuilt headers, its EVs and its next hop on each plane.
class Peer : NonMovable {
 public:
  struct Identity {
    wire::IpAddress address;
    uint32_t qpn;
    uint8_t hop_limit = 0;                            // 0: the default
    uint8_t dscp = 0;                                 // for data; 0: the device's
    std::optional<path::OuterHeaders> outer_headers;  // where the EVs are whole paths
    bool over_the_wire = false;                       // even to this very node
  };

  // Without a plan it has the config file's EVs.
  Peer(EngineShared& shared, path::RemoteNode& node, const Identity& identity,
       std::shared_ptr<const EvPlan> plan = nullptr);

  const std::shared_ptr<const EvPlan>& plan() const { return plan_; }
  // Its EVs must travel as those before did.
  void apply(std::shared_ptr<const EvPlan> plan);

  const wire::IpAddress& address() const { return identity_.address; }
  bool is_self() const { return is_self_; }
  uint32_t qpn() const { return identity_.qpn; }
  const path::EvProfile& profile() const {
    return profile_in(plan_ ? *plan_ : shared_.configured_evs());
  }
  const path::EvProfile& profile_in(const EvPlan& plan) const {
    return plan[std::min(static_cast<size_t>(reach_), plan.size() - 1)];
  }
  path::PathsToPeer paths(const path::EvProfile& profile) const {
    return {profile, shared_.policy().denylist, path::Location::of(shared_.settings.address),
            path::Location::of(identity_.address)};
  }
  path::EvRotation& evs() { return evs_; }
  // For an answer to a packet with that entropy. In a Clos it goes back the way that one came,
  // which is known to have just worked. Valid until the next call.
  const path::Ev& way_back(path::Plane plane, wire::Entropy entropy);

  // The next EV that data may take, on that plane if it has one; else `otherwise`.
  const path::Ev& next_allowed(path::Plane plane, const path::Ev& otherwise);

  // The planes that take data now; those that have a link and a next hop at all; and those whose
  // port the peer says it has lost.
  path::PlaneSet open_planes() const { return planes_among(shared_.outbox.open()); }
  path::PlaneSet linked_planes() const { return planes_among(shared_.outbox.linked()); }
  path::PlaneSet reported_down() const { return node_.reported_down(); }

  wire::TrafficClass data_class(bool resend) const { return resend ? resend_class_ : data_class_; }
  wire::TrafficClass control_class() const {
    return wire::TrafficClass::of(shared_.settings.dscp_control, wire::Ecn::kNotCapable);
  }

  // The sender of a frame from the peer will do as the next hop until that is found.
  void heard_from(path::Plane plane, const wire::MacAddress& sender) {
    if (!node_.resolved().contains(plane) && sender.is_unicast()) node_.set_next_hop(plane, sender);
  }

  // Calls `write` with a FrameWriter and queues the frame. False without room or a next hop.
  template <typename Write>
  bool send(const path::Ev& ev, wire::TrafficClass traffic_class, size_t body_size, Write write) {
    const Outbox::QueueIndex queue = is_self_ ? Outbox::kLoopback : ev.plane;
    uint8_t* buffer = shared_.outbox.buffer_for(queue);
    if (buffer == nullptr || !node_.resolved().contains(ev.plane)) return false;
    wire::FrameWriter writer(buffer, shared_.settings.links[is_self_ ? 0 : ev.plane], headers_,
                             ev.bits, traffic_class, body_size);
    writer.ethernet().destination = node_.next_hop(ev.plane);
    write(writer);
    shared_.outbox.commit(queue, writer.finish());
    return true;
  }

  // Sends a packet of one header, which `fill` is given with the FrameWriter. Without room the
  // packet is lost, and is made up for like any other.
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
  path::PlaneSet planes_among(path::PlaneSet queues) const {
    if (!is_self_) return queues & node_.resolved();
    return queues.contains(Outbox::kLoopback) ? node_.resolved() : path::PlaneSet();
  }

  const path::Ev* mirror(path::Plane plane, wire::Entropy entropy);

  wire::FrameTemplate headers_;
  EngineShared& shared_;
  path::RemoteNode& node_;
  Identity identity_;
  bool is_self_;
  wire::TrafficClass data_class_;
  wire::TrafficClass resend_class_;
  path::Reach reach_;
  std::shared_ptr<const EvPlan> plan_;
  path::EvRotation evs_;
  path::Ev mirrored_;
};

}  // namespace mrc::transport
