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
  MemifKeeper(InterruptGate& gate, std::function<bool()> peer_present)
      : gate_(gate), peer_present_(std::move(peer_present)) {}

  void add(VirtualPort& port, const config::PortConfig& config);
  // Returns true while a connection is under way, and the next call should come soon.
  bool maintain(Instant now);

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
  std::function<bool()> peer_present_;
  std::vector<PortState> ports_;
  uint64_t frames_seen_ = 0;
  Instant listen_at_ = kLongAgo;
};

}  // namespace mrc::dpdk
