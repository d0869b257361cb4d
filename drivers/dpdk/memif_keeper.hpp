// Keeps memif ports connected. memif is DPDK's shared-memory Ethernet device, with a server at one
// end and a client at the other. This class connects the ports, notices when their peer has gone,
// and connects them again.
#pragma once

#include <functional>
#include <vector>

#include "dpdk/virtual_port.hpp"

namespace mrc::dpdk {

class MemifKeeper {
 public:
  // `expects_peers` is as in runtime::NicRequest. The keeper opens `gate` whenever DPDK's interrupt
  // thread must run to make or break a connection.
  MemifKeeper(InterruptGate& gate, bool expects_peers)
      : gate_(gate), expects_peers_(expects_peers) {}

  void add(VirtualPort& port, const config::PortConfig& config);
  // Call this regularly. `stop_engines` is as for engine::Nic::maintain(), and is not called while
  // every port is up and frames arrive. Returns true while a connection is
  // being made or the gate is still open, in which case the next call should come soon.
  bool maintain(Instant now, const std::function<void()>& stop_engines);

 private:
  struct PortState {
    VirtualPort* port;
    bool is_client;
    bool was_up = false;
    unsigned unanswered = 0;  // The server has not accepted this many connection attempts.
    Instant retry_at = kLongAgo;
  };

  static void reconnect(PortState& state, Instant now);

  InterruptGate& gate_;
  bool expects_peers_;
  std::vector<PortState> ports_;
  // The ports had received this many frames at the last call. No change means a silent peer.
  uint64_t frames_seen_ = 0;
  // If the peer stays silent, the gate opens at this time, so that memif can notice a hang-up.
  Instant listen_at_ = kLongAgo;
};

}  // namespace mrc::dpdk
