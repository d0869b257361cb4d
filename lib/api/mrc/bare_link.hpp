// A benchmark of the ports without the MRC protocol, which the tools' `--raw` flag uses as a
// baseline. The benchmark sends and receives on an engine's ports with the frames, buffers and
// copies of an RDMA write, and checks the iCRC before each copy. There are no acknowledgements,
// window or connection state, so the result shows what the ports and the cores can do. Received
// frames that are not the benchmark's go to the engine.
#pragma once

#include <optional>
#include <span>

#include "engine/engine.hpp"

namespace mrc::api {

class BareLink {
 public:
  // `node` holds the next hops towards the address `peer`. Frames are sent from `buffer`,
  // cyclically, and received into it at the sender's offset. Each frame carries `payload` bytes,
  // which must divide the buffer's size. Sending begins `start` bytes into the buffer, rounded down
  // to a whole payload.
  BareLink(engine::Engine& engine, transport::EngineShared& shared, path::RemoteNode& node,
           const wire::IpAddress& peer, std::span<uint8_t> buffer, uint32_t payload,
           uint64_t start = 0);

  // send() sprays up to `most_frames` frames over the planes, and receive() takes one burst from
  // each plane. Both return the payload bytes that moved. `label` travels in the PSN field, so that
  // a sender can recognise its frame when the other end of a latency test sends the label back.
  size_t send(Instant now, size_t most_frames = engine::Engine::kSendBurst, wire::Psn label = {});
  size_t receive(Instant now);
  // Polls the ports a few times, and returns the label of the last frame received, if any.
  std::optional<wire::Psn> listen(Instant now);

 private:
  // The benchmark's frames are recognised by this destination QP number, which no QP is ever given.
  static constexpr uint32_t kQpn = 0xFFFFFF;
  // This is the size of a write's headers between the BTH and the payload.
  static constexpr size_t kHeaders = sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth);

  // Receives one burst, and returns how many frames (not bytes) were the benchmark's.
  size_t receive(path::Plane plane, Instant now);
  // Copies the frame's payload into the buffer. Returns false unless the frame is an intact frame
  // of the benchmark.
  bool take(const wire::Frame& frame, path::Plane plane);

  transport::Peer peer_;
  engine::Engine& engine_;
  transport::EngineShared& shared_;
  std::span<uint8_t> buffer_;
  uint32_t payload_;
  size_t offset_;
  // This is the size of the outer SRv6 headers, which the iCRC does not cover, or 0 without SRv6.
  size_t outer_size_;
  size_t inner_size_;  // This is the size of the inner IP and UDP headers.
  wire::Psn last_label_;
};

}  // namespace mrc::api
