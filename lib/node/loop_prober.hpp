#pragma once

#include <span>
#include <vector>

#include "link/peer.hpp"
#include "path/loop.hpp"

namespace mrc::transport {

// Sends a pair of EV probes round each loop every millisecond, and counts those that come back.
// They are in the control class, so that congestion does not pass for a fault.
class LoopProber : NonMovable {
 public:
  static constexpr Duration kInterval = 1ms;

  // A pair is judged once `patience` more rounds have left. Rounds, unlike time, stop while this
  // process has no core.
  LoopProber(EngineShared& shared, std::vector<path::Loop> loops, uint32_t timeout);

  // Whether a request that came to the endpoint is one of a prober's.
  static bool sent(const wire::Packet& request, const wire::IpAddress& own);
  void on_return(const wire::Packet& probe, Instant now);

  Instant deadline() const { return due_; }
  void run(Instant now);

  std::span<const path::Loop> loops() const { return loops_; }
  std::span<const path::LoopTally> tallies() const { return tallies_; }
  void clear_tallies() { tallies_.assign(tallies_.size(), {}); }

 private:
  // Behind the ERTH. Only its sender reads it.
  struct Label {
    uint64_t prober;
    Instant sent;
    uint32_t round;
    uint16_t loop;
    uint16_t twin;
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
  std::vector<uint8_t> returned_;  // a bit for each probe of the rounds that are out
  Directory::Hold node_;
  Peer self_;
  uint64_t name_;
  uint32_t round_ = 0;
  uint16_t next_loop_ = 0;
  Instant round_starts_ = kLongAgo;
  Instant due_ = kLongAgo;
};

}  // namespace mrc::transport
