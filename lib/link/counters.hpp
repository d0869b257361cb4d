// The counters of one engine: traffic on each plane, protocol events, and discarded frames by
// cause. A plane is one of the parallel networks that the device has a port on.
//
// The counters are not atomic. The engine's lock guards both reading and writing them.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>

#include "path/ev_profile.hpp"

namespace mrc::transport {

// The reason why a frame was discarded.
enum class Drop : uint8_t {
  // The frame is neither MRC nor an ARP, neighbour discovery or ping message for this device.
  kNotMrc,
  kTruncated,
  kMalformed,
  kBadIcrc,
  // The frame's segment routing header still lists a hop to visit.
  kInTransit,
  // The IP address or the VLAN is not this device's.
  kWrongDestination,
  // The BTH's transport version is not 0.
  kBadVersion,
  kUnknownQp,
  // The QP is not in a state that accepts the packet.
  kWrongState,
  // The source address is not that of the QP's peer.
  kWrongSource,
  kBadPKey,
  // A congested switch cut off the payload.
  kTrimmed,
  kDuplicate,
  // The PSN lies above the responder's PSN window.
  kBeyondWindow,
  // The request is invalid, or follows an invalid request of the same QP.
  kRefusedRequest,
  // Part of the packet had to wait for earlier packets or a receive, and the DeferredPool was
  // empty.
  kNoResource,
  // The response matches no outstanding packet or request.
  kStrayResponse,
  // An outgoing acknowledgement, probe or reply found the outbox full or the frame pool empty.
  kNoTransmitRoom,
  // An outgoing frame's port was down or disabled, or a frame arrived on a disabled port.
  kLinkDown,
  // The destination MAC address of an outgoing frame was not yet resolved.
  kNoNextHop,
  // A datagram or a packet of a SEND found no receive posted.
  kNoReceive,
  kBadQKey,
  kCount,
};

// The packet and byte counters cover data packets and their payload. The sent counters include
// retransmissions, and the received counters leave out duplicates.
struct PlaneCounters {
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  // Counts how often a QP stopped using the plane because the plane was dead, late or lossy.
  uint64_t times_avoided = 0;
  // Counts how often the plane's port went down or was disabled.
  uint64_t links_lost = 0;
};

struct Counters {
  // These two sum the planes' data packets and payload, both sent and received, so that a poll can
  // tell at once how much it has moved.
  uint64_t data_packets = 0;
  uint64_t data_bytes = 0;
  uint64_t packets_resent = 0;
  uint64_t bytes_resent = 0;
  // Counts the payload of each packet once, when an ACK or a SACK first shows that it has arrived.
  uint64_t bytes_acknowledged = 0;
  // Counts the data packets that arrived while an earlier packet was missing.
  uint64_t packets_out_of_order = 0;
  // A message counts once all of its packets, and all earlier packets, have arrived.
  uint64_t messages_received = 0;
  // These four count the peers' SENDs, READs, atomics and datagrams that were carried out.
  uint64_t sends_received = 0;
  uint64_t reads_received = 0;
  uint64_t atomics_received = 0;
  uint64_t datagrams_received = 0;
  uint64_t datagrams_sent = 0;
  uint64_t rnr_naks_sent = 0;
  uint64_t rnr_naks_received = 0;
  uint64_t acks_sent = 0;
  uint64_t sacks_sent = 0;
  uint64_t nacks_sent = 0;
  uint64_t nacks_received = 0;
  // Counts the QPs' reliability probes, but not endpoint operations or loop probes.
  uint64_t probes_sent = 0;
  // These two count the reports that this engine's requesters got of trimmed and ECN-marked
  // packets.
  uint64_t trims = 0;
  uint64_t ecn_echoes = 0;
  // Counts the received selective acknowledgements (SACKs) that advertised no maximum PSN range
  // (MPR), although the QP had agreed on dynamic MPR. The requester then keeps the PSN window that
  // it had.
  uint64_t sacks_without_mpr = 0;
  // Counts the SACKs that told a sender to slow down because this engine's receive ring was
  // filling.
  uint64_t penalties_sent = 0;
  // An entropy value (EV) selects a path. These three count how often a QP began to doubt an EV,
  // gave the EV up as bad, and took the EV back. path::EvSet has the rules.
  uint64_t evs_suspected = 0;
  uint64_t evs_retired = 0;
  uint64_t evs_restored = 0;
  // These two count expiries of the ACK timeout, and QPs that failed.
  uint64_t timeouts = 0;
  uint64_t qp_errors = 0;
  // These two count events and not frames: a port took only part of a burst, and the outbox could
  // not get buffers.
  uint64_t transmit_ring_full = 0;
  uint64_t frame_pool_empty = 0;
  // Counts the frames that this engine lent to the engine that owns their QP.
  uint64_t frames_handed_over = 0;
  // Counts how often this engine stopped receiving because another engine was behind.
  uint64_t hand_over_full = 0;
  // These two count port status updates, which tell a peer which of a device's ports are up.
  uint64_t port_updates_sent = 0;
  uint64_t port_updates_received = 0;
  std::array<PlaneCounters, path::kMaxPlanes> planes{};
  std::array<uint64_t, static_cast<size_t>(Drop::kCount)> drops{};
  // Bit n is set once any QP has sent a data packet on EV number n of its profile. All profiles
  // share these bits.
  std::bitset<path::kMaxEvs> evs_used;

  // These two functions count data packets, which have `bytes` of payload in all.
  void count_sent(path::Plane plane, uint32_t packets, uint64_t bytes) {
    planes[plane].packets_sent += packets;
    planes[plane].bytes_sent += bytes;
    data_packets += packets;
    data_bytes += bytes;
  }
  void count_received(path::Plane plane, uint64_t bytes) {
    ++planes[plane].packets_received;
    planes[plane].bytes_received += bytes;
    ++data_packets;
    data_bytes += bytes;
  }
  void drop(Drop cause, uint64_t frames = 1) { drops[static_cast<size_t>(cause)] += frames; }
  uint64_t dropped(Drop cause) const { return drops[static_cast<size_t>(cause)]; }

  // Returns the sum of one of the PlaneCounters over all planes.
  uint64_t total(uint64_t PlaneCounters::*counter) const {
    uint64_t sum = 0;
    for (const PlaneCounters& plane : planes) sum += plane.*counter;
    return sum;
  }
};

}  // namespace mrc::transport
