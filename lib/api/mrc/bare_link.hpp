#pragma once

#include <optional>
#include <span>

#include "engine/engine.hpp"

namespace mrc::api {

// The link beneath the protocol: an engine's planes, with the frames, buffers and copies of a
// write, and the iCRC checked before the copy. There is no acknowledgement, window or state, so it
// shows what the ports and the cores can do. Frames that are not its own go to the engine.
class BareLink {
 public:
  // Each frame carries `payload` bytes, which must divide the buffer's size. It starts that many
  // bytes into the buffer.
  BareLink(engine::Engine& engine, transport::EngineShared& shared, path::RemoteNode& node,
           const wire::IpAddress& peer, std::span<uint8_t> buffer, uint32_t payload,
           uint64_t start = 0);

  // Each makes one pass over the planes, and returns the bytes of payload that moved.
  size_t send(Instant now, size_t most_frames = engine::Engine::kSendBurst, wire::Psn label = {});
  size_t receive(Instant now);
  // Looks a few times for a frame, and returns the label of the last that came.
  std::optional<wire::Psn> listen(Instant now);

 private:
  // No QP is ever given this number.
  static constexpr uint32_t kQpn = 0xFFFFFF;
  static constexpr size_t kHeaders = sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth);

  size_t receive(path::Plane plane, Instant now);
  bool take(const wire::Frame& frame, path::Plane plane);

  transport::Peer peer_;
  engine::Engine& engine_;
  transport::EngineShared& shared_;
  std::span<uint8_t> buffer_;
  uint32_t payload_;
  size_t offset_;
  size_t outer_size_;  // of the headers that the iCRC leaves out, behind Ethernet's
  size_t inner_size_;  // from there through the UDP header
  wire::Psn last_label_;
};

}  // namespace mrc::api
