// A benchmark of the link beneath the protocol, which `--raw` uses as its baseline. It sends and
// receives on an engine's ports with the frames, buffers and copies of an RDMA write, and checks
// the iCRC before each copy. It has no acknowledgements, window or connection state, so it shows
// what the ports and the cores can do. Received frames that are not the benchmark's go to the
// engine.
#pragma once

#include <optional>
#include <span>

#include "engine/engine.hpp"

namespace mrc::api {

class BareLink {
 public:
  // Each frame carries `payload` bytes, which must divide the buffer's size. Sending begins `start`
  // bytes into the buffer, rounded down to a whole payload.
  BareLink(engine::Engine& engine, transport::EngineShared& shared, path::RemoteNode& node,
           const wire::IpAddress& peer, std::span<uint8_t> buffer, uint32_t payload,
           uint64_t start = 0);

  // send() and receive() each make one pass over the planes, and return the payload bytes that
  // moved. `label` travels in the PSN field, so that a sender can recognise the echo of its frame.
  size_t send(Instant now, size_t most_frames = engine::Engine::kSendBurst, wire::Psn label = {});
  size_t receive(Instant now);
  // Polls the ports a few times, and returns the label of the last frame received, if any.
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
  // This is the size of the outer headers after Ethernet's, which the iCRC does not cover.
  size_t outer_size_;
  size_t inner_size_;  // This is the size of the inner IP and UDP headers.
  wire::Psn last_label_;
};

}  // namespace mrc::api
