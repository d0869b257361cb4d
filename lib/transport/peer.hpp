#pragma once

#include <array>

#include "transport/context.hpp"
#include "wire/frame_writer.hpp"

namespace mrc::transport {

// The way to one remote QP: its prebuilt headers, its EVs and its next hop on each plane.
class Peer : Pinned {
 public:
  struct Identity {
    wire::IpAddress address;
    uint32_t qpn;
    uint8_t hop_limit = 0;  // 0: the default
    uint8_t dscp = 0;       // for data; 0: the device's
  };

  Peer(Context& context, const Identity& identity);

  const wire::IpAddress& address() const { return identity_.address; }
  uint32_t qpn() const { return identity_.qpn; }
  path::EvRotation& evs() { return evs_; }

  // The planes that take data now, and those that have a link at all.
  path::PlaneSet open_planes() const {
    const path::PlaneSet open = context_.outbox.open();
    if (!is_self_) return open & all_planes_;
    return open.contains(Outbox::kLoopback) ? all_planes_ : path::PlaneSet();
  }
  path::PlaneSet linked_planes() const;

  wire::TrafficClass data_class(bool resend) const { return resend ? resend_class_ : data_class_; }
  wire::TrafficClass control_class() const {
    return wire::TrafficClass::of(context_.settings.dscp_control, wire::Ecn::kNotCapable);
  }

  // Takes the sender of a valid frame as the next hop, on a plane that was given none.
  void heard_from(path::Plane plane, const wire::MacAddress& sender) {
    if (learning_.contains(plane) && (sender.bytes[0] & 1) == 0) links_[plane].destination = sender;
  }

  // Calls `write` with a FrameWriter and queues the frame. False if there was no room.
  template <typename Write>
  bool send(const path::Ev& ev, wire::TrafficClass traffic_class, size_t body_size, Write write) {
    const Outbox::QueueIndex queue = is_self_ ? Outbox::kLoopback : ev.plane;
    uint8_t* buffer = context_.outbox.buffer_for(queue);
    if (buffer == nullptr) return false;
    wire::FrameWriter writer(buffer, links_[ev.plane], headers_, ev.bits, traffic_class, body_size);
    write(writer);
    context_.outbox.commit(queue, writer.finish());
    return true;
  }

  // Sends a packet of one header, which `fill` is given with the FrameWriter. Without room the
  // packet is lost, and is made up for like any other.
  template <typename Header, typename Fill>
  bool send_control(path::Plane plane, wire::TrafficClass traffic_class, Fill fill) {
    const bool sent =
        send(control_evs_.next_on(plane), traffic_class, sizeof(Header),
             [&](wire::FrameWriter& writer) { fill(writer, writer.append<Header>()); });
    if (!sent) context_.counters.drop(Drop::kNoTransmitRoom);
    return sent;
  }

 private:
  wire::FrameTemplate headers_;
  Context& context_;
  Identity identity_;
  bool is_self_;
  wire::TrafficClass data_class_;
  wire::TrafficClass resend_class_;
  path::PlaneSet all_planes_;
  path::PlaneSet learning_;
  path::EvRotation evs_;
  path::EvRotation control_evs_;  // apart, so that replies do not make data skip EVs
  std::array<wire::Link, path::kMaxPlanes> links_{};
};

}  // namespace mrc::transport
