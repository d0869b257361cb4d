#include "api/mrc/bare_link.hpp"

#include <array>
#include <cstring>

namespace mrc::api {

BareLink::BareLink(engine::Engine& engine, transport::EngineShared& shared, path::RemoteNode& node,
                   const wire::IpAddress& peer, std::span<uint8_t> buffer, uint32_t payload,
                   uint64_t start)
    : peer_(shared, node, {peer, wire::kBareLinkQpn}),
      engine_(engine),
      shared_(shared),
      buffer_(buffer),
      offset_(start / payload * payload % buffer.size()),
      payload_(payload) {
  const auto size_with = [&](wire::Encapsulation encapsulation) {
    return wire::FrameTemplate::packet_size(encapsulation, peer.is_v4(), 0);
  };
  outer_size_ =
      size_with(shared.settings.routing.encapsulation()) - size_with(wire::Encapsulation::kNone);
  inner_size_ = (peer.is_v4() ? sizeof(wire::Ipv4Header) : sizeof(wire::Ipv6Header)) +
                sizeof(wire::UdpHeader);
}

[[gnu::flatten]] size_t BareLink::send(Instant now, size_t most_frames, wire::Psn label) {
  const path::PlaneSet planes = peer_.open_planes();
  size_t frames = 0;
  const auto write = [&](wire::FrameWriter& writer) {
    writer.start(wire::Opcode::kWriteMiddle, label, wire::Bth::kTimestamped);
    writer.append<wire::Meth>();
    writer.append<wire::Tseth>();
    writer.append<wire::Reth>().address.set(offset_);
    writer.append_payload(&buffer_[offset_], payload_);
    offset_ = offset_ + payload_ == buffer_.size() ? 0 : offset_ + payload_;
  };
  for (; frames < most_frames && !planes.empty(); ++frames) {
    const path::Ev& ev = peer_.evs().next(planes);
    if (!peer_.send(ev, peer_.data_class(false), kHeaders + payload_, write)) break;
    ++shared_.counters.planes[ev.plane].packets_sent;
    shared_.counters.evs_used[ev.index] = true;
  }
  engine_.flush(now);
  return frames * payload_;
}

size_t BareLink::receive(Instant now) {
  size_t taken = 0;
  for (size_t plane = 0; plane < engine_.ports().size(); ++plane)
    taken += receive(static_cast<path::Plane>(plane), now);
  return taken * payload_;
}

std::optional<wire::Psn> BareLink::listen(Instant now) {
  constexpr int kPolls = 32;
  for (int attempt = 0; attempt < kPolls; ++attempt) {
    for (size_t plane = 0; plane < engine_.ports().size(); ++plane) {
      if (receive(static_cast<path::Plane>(plane), now) > 0) return last_label_;
    }
  }
  return std::nullopt;
}

size_t BareLink::receive(path::Plane plane, Instant now) {
  std::array<wire::Frame, engine::Engine::kReceiveBurst> frames;
  const auto burst = std::span(frames).first(engine_.ports()[plane]->receive(frames, now));
  if (burst.empty()) return 0;
  size_t taken = 0;
  for (const wire::Frame& frame : burst) {
    if (take(frame, plane)) {
      ++taken;
    } else {
      engine_.dispatch(frame, plane, now);
    }
  }
  engine_.pool().release(burst);
  return taken;
}

bool BareLink::take(const wire::Frame& frame, path::Plane plane) {
  const size_t tag = shared_.settings.links[plane].vlan != 0 ? sizeof(wire::VlanTag) : 0;
  const uint8_t* inner = frame.data + sizeof(wire::EthernetHeader) + tag + outer_size_;
  const uint8_t* payload = inner + inner_size_ + sizeof(wire::Bth) + kHeaders;
  const uint8_t* icrc = payload + (payload_ + 3) / 4 * 4;
  const auto* bth = reinterpret_cast<const wire::Bth*>(inner + inner_size_);
  if (icrc + wire::kIcrcSize != frame.data + frame.size ||
      bth->destination_qp.get() != wire::kBareLinkQpn)
    return false;
  const uint32_t sum = wire::icrc(inner, static_cast<size_t>(icrc - inner),
                                  {.destination = shared_.next_placement_hint()});
  const uint64_t offset = (reinterpret_cast<const wire::Reth*>(payload) - 1)->address.get();
  if (std::memcmp(&sum, icrc, sizeof sum) != 0 || offset > buffer_.size() - payload_) return false;
  shared_.placer()(&buffer_[offset], payload, payload_);
  shared_.set_next_placement_hint(&buffer_[offset] + payload_);
  last_label_ = bth->psn();
  ++shared_.counters.planes[plane].packets_received;
  return true;
}

}  // namespace mrc::api
