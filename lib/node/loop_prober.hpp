// Measures loss on the fabric's links with probes that return to their sender.
//
// A loop is an SRv6 route from this node to its first switch (T0), perhaps on to a switch of the
// next tier (T1), and back. Every millisecond the prober sends a round: a pair of probes on each
// loop. The prober counts the probes that return, and `mrc map` finds faulty links from those
// counts. The probes use the traffic class of acknowledgements and not that of data, so that
// congestion is not mistaken for a fault.
#pragma once

#include <span>
#include <vector>

#include "link/peer.hpp"
#include "path/loop.hpp"

namespace mrc::transport {

class LoopProber : NonMovable {
 public:
  static constexpr Duration kInterval = 1ms;

  // A probe is lost if it has not returned after `timeout` more rounds. The timeout counts rounds
  // because rounds, unlike the clock, stop while this process is descheduled. `timeout` must be at
  // least 1. `shared` is the first engine's, and its routing must be SRv6.
  LoopProber(EngineShared& shared, std::vector<path::Loop> loops, uint32_t timeout);

  // A probe is an endpoint request (a packet to a device and not to a QP) that a node addresses to
  // itself. Returns whether `request` is such a probe from the node with address `own`.
  static bool is_own_probe(const wire::Packet& request, const wire::IpAddress& own);
  void on_return(const wire::Packet& probe, Instant now);

  Instant deadline() const { return due_; }
  // Sends the round that is due, or as much of it as the outbox has room for.
  void run(Instant now);

  // tallies()[i] has the counts for loops()[i]. A pair is counted once its timeout has passed.
  // While a plane's port is down, its pairs count as lost.
  std::span<const path::Loop> loops() const { return loops_; }
  std::span<const path::LoopTally> tallies() const { return tallies_; }
  void clear_tallies() { tallies_.assign(tallies_.size(), {}); }

 private:
  // The payload of a probe, which follows the endpoint request header (ERTH). Only the sender reads
  // the label, so its fields are in host byte order.
  struct Label {
    // This is the sender's `id_`.
    uint64_t prober;
    Instant sent;
    uint32_t round;
    uint16_t loop;
    // This is 0 for the first probe of a pair, and 1 for the second.
    uint16_t index_in_pair;
  };

  bool send_pair(uint16_t loop, Instant now);
  uint8_t& returned(uint32_t round, size_t loop) {
    return returned_[round % timeout_ * loops_.size() + loop];
  }

  EngineShared& shared_;
  std::vector<path::Loop> loops_;
  std::vector<path::Ev> evs_;
  std::vector<path::LoopTally> tallies_;
  uint32_t timeout_;
  // For each loop and each of the last `timeout_` rounds, two bits show which probes have returned.
  std::vector<uint8_t> returned_;
  // The probes are addressed to this node itself. `node_` keeps this node's own entry, with its
  // next hops, in the directory, and `self_` builds the frames.
  Directory::Hold node_;
  Peer self_;
  // This random id tells this prober's probes from those of an earlier prober.
  uint64_t id_;
  uint32_t round_ = 0;
  // If the outbox filled up in the middle of a round, the round resumes at this loop.
  uint16_t next_loop_ = 0;
  Instant round_starts_ = kLongAgo;
  Instant due_ = kLongAgo;
};

}  // namespace mrc::transport
