#pragma once

#include <functional>
#include <vector>

#include "dpdk/virtual_port.hpp"

namespace mrc::dpdk {

// Connects memif ports, notices when their peer has gone, and connects them again.
class MemifKeeper {
 public:
  MemifKeeper(InterruptGate& gate, std::function<bool()> peer_present)
      : gate_(gate), peer_present_(std::move(peer_present)) {}

  void add(VirtualPort& port, const config::PortConfig& config);
  // Returns true while a connection is under way, and the next call should come soon.
  bool maintain(Instant now);

 private:
  struct Kept {
    VirtualPort* port;
    bool is_client;
    bool was_up = false;
    unsigned unanswered = 0;  // connections that the server has not taken up
    Instant retry_at = kLongAgo;
  };

  static void reconnect(Kept& kept, Instant now);

  InterruptGate& gate_;
  std::function<bool()> peer_present_;
  std::vector<Kept> ports_;
  uint64_t frames_seen_ = 0;
  Instant listen_at_ = kLongAgo;
};

}  // namespace mrc::dpdk
