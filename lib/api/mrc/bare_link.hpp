// A benchmark of the ports without the MRC protocol, which the tools' `--raw` flag uses as a
// baseline. Each end of the benchmark has a BareLink and a buffer. The sender cycles through its
// buffer, and puts each payload's offset in the frame's RETH address field. The receiver checks the
// iCRC, and copies the payload to that offset in its own buffer.
//
// The frames and copies are those of an RDMA write, but there are no acknowledgements, window or
// connection state, so the result shows what the ports and the cores can do. The caller holds the
// engine's lock, and calls a BareLink in place of the engine's poll. Received frames that are not
// the benchmark's are passed to the engine.
#pragma once

#include <optional>
#include <span>

#include "engine/engine.hpp"

namespace mrc::api {

class BareLink {
 public:
  // `shared` is the engine's shared state. `peer` is the other end's address, and `node` is the
  // directory's entry for that address, which has the next hops.
  //
  // Each frame carries `payload` bytes, which must divide the buffer's size. Both ends must use the
  // same `payload`, and a frame whose offset lies beyond the receiver's buffer is not copied or
  // counted. Sending begins at the offset `start`, rounded down to a whole payload and taken modulo
  // the buffer's size.
  BareLink(engine::Engine& engine, transport::EngineShared& shared, path::RemoteNode& node,
           const wire::IpAddress& peer, std::span<uint8_t> buffer, uint32_t payload,
           uint64_t start = 0);

  // Sprays up to `most_frames` frames over the planes, and returns the payload bytes sent. `label`
  // is any number, and travels in the PSN field. A latency test's other end sends the label back,
  // so that the sender can match the echo to its frame.
  size_t send(Instant now, size_t most_frames = engine::Engine::kSendBurst, wire::Psn label = {});
  // Takes one burst from each plane, and returns the payload bytes that were copied into the
  // buffer.
  size_t receive(Instant now);
  // Receives until a burst has a frame of the benchmark, and returns the label of the last such
  // frame in the burst. Returns nothing if a few polls of every plane bring no such frame.
  std::optional<wire::Psn> listen(Instant now);

 private:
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
  size_t offset_;
  // This is the size of the outer SRv6 headers, which the iCRC does not cover, or 0 without SRv6.
  size_t outer_size_;
  size_t inner_size_;  // This is the size of the inner IP and UDP headers.
  uint32_t payload_;
  wire::Psn last_label_;
};

}  // namespace mrc::api
