// The part of a stream's sender that builds data packets. The packetizer can build any packet of
// any queued message, in any order, and puts the frame in the outbox, where frames wait for their
// port.
#pragma once

#include <optional>
#include <span>

#include "link/peer.hpp"
#include "transport/sender/payload_source.hpp"
#include "transport/sender/send_run.hpp"

namespace mrc::transport {

class Packetizer {
 public:
  // Says which packet to build. `message` is an index in the queue. `packet` counts from the
  // stream's first packet, and must be one of that message's packets.
  struct PacketSpec {
    uint64_t message;
    PacketNumber packet;
    // This sets the BTH's retransmission bit, and selects the traffic class for resends.
    bool resend;
    // This sets the BTH's AckReq bit.
    bool ask_for_ack;
  };
  // One packet's part of its message.
  struct Piece {
    uint32_t offset;
    uint32_t size;
    // These are the bytes after the BTH, without padding.
    uint32_t body_size;
    // This is the size that congestion control counts, which includes headers.
    uint16_t nominal_size;
    bool is_last;
  };

  Packetizer(EngineShared& shared, Peer& peer, const MessageQueue& queue, DomainId domain,
             uint32_t path_mtu, wire::Psn first_psn, const wire::Psn* expected_from_peer)
      : shared_(shared),
        peer_(peer),
        queue_(queue),
        source_(shared.memory, queue, domain),
        path_mtu_(path_mtu),
        first_psn_(first_psn),
        expected_from_peer_(expected_from_peer) {}

  PayloadSource& source() { return source_; }
  Piece piece_of(const Message& message, PacketNumber packet) const;
  // Builds and queues one packet for the path that `ev`, an entropy value, selects. `start` is what
  // source() returned for the message. Without it, the packet is a response that is denied, and has
  // no payload. `now` becomes the packet's timestamp. Returns false if the outbox is full or the
  // plane has no next hop yet.
  bool send(const PacketSpec& spec, const Piece& piece, std::optional<PayloadSource::Start> start,
            const path::Ev& ev, Instant now);

  // Describes in `run` the packets from `run.first` on, which belongs to message `index`, for as
  // long as they fit a run. Returns how many it found, which is at most `most`. That many must be
  // queued.
  size_t find_run(uint64_t index, size_t most, SendRun& run) const;
  // Builds and queues a run whose packets have their EVs and their buffers.
  void send_run(SendRun& run, Instant now);

  // Returns the payload bytes sent so far, including resends.
  uint64_t bytes_sent() const { return bytes_sent_; }
  uint64_t packets_resent() const { return packets_resent_; }

  wire::Psn psn_of(PacketNumber packet) const { return first_psn_ + packet; }

 private:
  // Returns the RETH, whose message length is that of the message's own payload.
  static wire::Reth& append_headers(wire::FrameWriter& writer, const Message& message,
                                    uint32_t index, uint32_t offset, wire::Tseth time);
  // A SEND may answer a request, and overtake that request's ACK. Programs written for RC count on
  // the request completing first, so each packet of a SEND repeats the ACK.
  void add_ack(wire::Reth& reth) const { reth.set_ack(*expected_from_peer_ - 1); }
  // Acts like find_run() for the messages from `index` on that are one packet with an element like
  // that of `model`, which must be readable.
  size_t find_alike(const Message& model, uint64_t index, std::span<SendRun::Packet> packets) const;
  template <wire::Operation kOperation>
  void write_frames(SendRun& run, Instant now);
  void count_on_ev(const path::Ev& ev);
  void count_on_plane(path::Plane plane, uint32_t packets, uint32_t size);

  EngineShared& shared_;
  Peer& peer_;
  const MessageQueue& queue_;
  PayloadSource source_;
  uint32_t path_mtu_;
  wire::Psn first_psn_;
  const wire::Psn* expected_from_peer_;
  uint64_t bytes_sent_ = 0;
  uint64_t packets_resent_ = 0;
};

}  // namespace mrc::transport
