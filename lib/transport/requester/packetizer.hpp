// The part of a requester that builds write packets. The packetizer can build any packet of any
// posted request, in any order, and puts the frame in the outbox, where frames wait for their port.
//
// No copy of a sent payload is kept, so a retransmission reads the program's buffer again.
#pragma once

#include <optional>
#include <span>

#include "link/peer.hpp"
#include "queues/send_queue.hpp"
#include "transport/requester/send_run.hpp"

namespace mrc::transport {

// A send request may have at most this many gather elements.
constexpr uint32_t kMaxGather = 32;

class Packetizer {
 public:
  // Says which packet to build. `request` is an index in the send queue. `packet` counts from the
  // QP's first packet, and must be one of that request's packets.
  struct PacketSpec {
    uint64_t request;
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
  // This is the start of a message's payload, or null if the payload is empty or must be gathered.
  using Source = const uint8_t*;

  Packetizer(EngineShared& shared, Peer& peer, const SendQueue& queue, DomainId domain,
             uint32_t path_mtu, wire::Psn first_psn)
      : shared_(shared),
        peer_(peer),
        queue_(queue),
        domain_(domain),
        path_mtu_(path_mtu),
        first_psn_(first_psn) {}

  // Returns nothing unless every element of the request's gather list lies in the region of its
  // lkey. A region may be deregistered whenever the engine's lock is free, so ask again for each
  // run.
  std::optional<Source> source_of(uint64_t request) const;
  Piece piece_of(const SendRequest& request, PacketNumber packet) const;
  // Builds and queues one packet for the path that `ev`, an entropy value, selects. `now` becomes
  // the packet's timestamp. Returns false if the outbox is full or the plane has no next hop yet.
  bool send(const PacketSpec& spec, const Piece& piece, Source source, const path::Ev& ev,
            Instant now);

  // Describes in `run` the packets from `run.first` on, which belongs to `request`, for as long as
  // they fit a run. Returns how many it found, which is at most `most`. That many must be posted.
  size_t find_run(uint64_t request, size_t most, SendRun& run) const;
  // Builds and queues a run whose packets have their EVs and their buffers.
  void send_run(SendRun& run, Instant now);

  // Returns the payload bytes sent so far, including resends.
  uint64_t bytes_sent() const { return bytes_sent_; }
  uint64_t packets_resent() const { return packets_resent_; }

  wire::Psn psn_of(PacketNumber packet) const { return first_psn_ + packet; }

 private:
  // Returns the element's memory, or null unless the element lies in the region of its lkey.
  const uint8_t* locate(const ibv_sge& element) const;
  bool is_readable(std::span<const ibv_sge> list) const;
  void gather(wire::FrameWriter& writer, uint64_t request, const Piece& piece) const;
  static void append_headers(wire::FrameWriter& writer, const SendRequest& request, uint32_t index,
                             uint32_t offset, wire::Tseth time);
  // Acts like find_run() for the requests from `request` on that are one packet with an element
  // like `model`, which must be readable.
  size_t find_alike(ibv_sge model, uint64_t request, std::span<SendRun::Packet> packets) const;
  void write_frames(SendRun& run, Instant now);
  void count_on_ev(const path::Ev& ev);
  void count_on_plane(path::Plane plane, uint32_t packets, uint32_t size);

  EngineShared& shared_;
  Peer& peer_;
  const SendQueue& queue_;
  DomainId domain_;
  uint32_t path_mtu_;
  wire::Psn first_psn_;
  uint64_t bytes_sent_ = 0;
  uint64_t packets_resent_ = 0;
};

}  // namespace mrc::transport
