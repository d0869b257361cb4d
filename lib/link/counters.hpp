// The counters of one engine: traffic on each plane, protocol events, and discarded frames by
// cause. A plane is one of the parallel networks that the device has a port on.
//
// The counters are not atomic. Only the thread that runs the engine writes them.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>

#include "path/ev_profile.hpp"

namespace mrc::transport {

// The reason why a frame was discarded.
enum class Drop : uint8_t {
  kNotMrc,
  kTruncated,
  kMalformed,
  kBadIcrc,
  kInTransit,
  kWrongDestination,
  kBadVersion,
  kUnknownQp,
  kWrongState,
  kWrongSource,
  kBadPKey,
  kTrimmed,
  kDuplicate,
  kBeyondWindow,
  kRefusedRequest,
  kNoResource,
  kStrayResponse,
  kNoTransmitRoom,
  kLinkDown,
  kNoNextHop,
  kCount,
};

// The packet and byte counters cover data packets and their payload. The sent counters include
// retransmissions, and the received counters leave out duplicates.
struct PlaneCounters {
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  // Counts how often a QP stopped using the plane because the plane did not deliver.
  uint64_t times_avoided = 0;
  uint64_t links_lost = 0;
};

struct Counters {
  uint64_t packets_resent = 0;
  uint64_t packets_out_of_order = 0;
  // A message counts once all of its packets, and all earlier packets, have arrived.
  uint64_t messages_received = 0;
  uint64_t acks_sent = 0;
  uint64_t sacks_sent = 0;
  uint64_t nacks_sent = 0;
  uint64_t nacks_received = 0;
  uint64_t probes_sent = 0;
  uint64_t trims = 0;
  uint64_t ecn_echoes = 0;
  // Counts the selective acknowledgements (SACKs) that advertised no maximum PSN range (MPR),
  // although the QP had agreed on dynamic MPR.
  uint64_t sacks_without_mpr = 0;
  uint64_t penalties_sent = 0;
  // An entropy value (EV) selects a path. path::EvSet explains these three changes of state.
  uint64_t evs_suspected = 0;
  uint64_t evs_retired = 0;
  uint64_t evs_restored = 0;
  uint64_t timeouts = 0;
  uint64_t qp_errors = 0;
  uint64_t transmit_ring_full = 0;
  uint64_t frame_pool_empty = 0;
  // Counts the frames that this engine lent to the engine that owns their QP.
  uint64_t frames_handed_over = 0;
  // Counts how often this engine stopped receiving because another engine was behind.
  uint64_t hand_over_full = 0;
  uint64_t port_updates_sent = 0;
  uint64_t port_updates_received = 0;
  std::array<PlaneCounters, path::kMaxPlanes> planes{};
  std::array<uint64_t, static_cast<size_t>(Drop::kCount)> drops{};
  std::bitset<path::kMaxEvs> evs_used;

  void drop(Drop cause, uint64_t frames = 1) { drops[static_cast<size_t>(cause)] += frames; }
  uint64_t dropped(Drop cause) const { return drops[static_cast<size_t>(cause)]; }

  uint64_t total(uint64_t PlaneCounters::*counter) const {
    uint64_t sum = 0;
    for (const PlaneCounters& plane : planes) sum += plane.*counter;
    return sum;
  }
};

}  // namespace mrc::transport
