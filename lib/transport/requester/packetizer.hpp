// The part of a requester that builds write packets. The packetizer can build any packet of any
// posted request, in any order, and puts the frame in the outbox, where frames wait for their port.
//
// No copy of a sent payload is kept, so a retransmission reads the program's buffer again.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "link/peer.hpp"
#include "queues/send_queue.hpp"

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
  // kNoRoom means that the outbox is full, or the plane has no next hop yet, so the caller may try
  // again later. kBadLocalKey means that the payload lies outside the region of its lkey.
  enum class Outcome : uint8_t { kSent, kNoRoom, kBadLocalKey };

  Packetizer(EngineShared& shared, Peer& peer, const SendQueue& queue, DomainId domain,
             uint32_t path_mtu, wire::Psn first_psn)
      : shared_(shared),
        peer_(peer),
        queue_(queue),
        domain_(domain),
        path_mtu_(path_mtu),
        first_psn_(first_psn) {}

  // Builds and queues one packet for the path that `ev`, an entropy value, selects. `now` becomes
  // the packet's timestamp.
  Outcome send(const PacketSpec& spec, const path::Ev& ev, Instant now);

  // Returns the payload bytes sent so far, including resends.
  uint64_t bytes_sent() const { return bytes_sent_; }
  uint64_t packets_resent() const { return packets_resent_; }

  // Returns whether every element of the request's gather list lies in the region of its lkey.
  // send() checks only the elements that its one packet reads.
  bool readable(uint64_t request) const;
  uint32_t payload_size(const SendRequest& request, PacketNumber packet) const {
    return std::min(path_mtu_, request.length - offset_of(request, packet));
  }
  // Returns the size that congestion control counts for the packet, which includes headers.
  uint16_t nominal_size(const SendRequest& request, PacketNumber packet) const {
    const size_t datagram = sizeof(wire::UdpHeader) + sizeof(wire::Bth) +
                            ((body_size(request, packet) + 3) & ~size_t{3}) + wire::kIcrcSize;
    return static_cast<uint16_t>(wire::nominal_size(static_cast<uint32_t>(datagram)));
  }

  wire::Psn psn_of(PacketNumber packet) const { return first_psn_ + packet; }

 private:
  struct Piece {
    const uint8_t* data;
    size_t size;
  };
  using Pieces = std::array<Piece, kMaxGather>;

  uint32_t offset_of(const SendRequest& request, PacketNumber packet) const {
    return static_cast<uint32_t>(packet - request.first_packet) * path_mtu_;
  }
  // Returns the size of the headers after the BTH, plus the payload without padding.
  size_t body_size(const SendRequest& request, PacketNumber packet) const {
    const bool immediate = request.has_immediate && packet + 1 == request.end_packet;
    return sizeof(wire::Meth) + sizeof(wire::Tseth) + sizeof(wire::Reth) +
           (immediate ? sizeof(wire::ImmDt) : 0) + payload_size(request, packet);
  }
  // Returns the element's memory, or null unless the element lies in the region of its lkey.
  const uint8_t* locate(const ibv_sge& element) const;
  // Fills `pieces` with one packet's payload. Returns their number, or nothing for a bad lkey.
  std::optional<size_t> gather(const PacketSpec& spec, Pieces& pieces) const;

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
