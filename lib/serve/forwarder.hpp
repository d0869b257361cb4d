// The loop of one of the server's threads, which moves frames between some of the ports and every
// client's rings for those ports. It reads no clock, allocates nothing and never waits for a
// client.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "serve/client.hpp"
#include "serve/frame_rules.hpp"
#include "serve/host_agent.hpp"

namespace mrc::serve {

// The clients by their ranges. The table may change only while no forwarder runs.
struct Clients {
  void put(unsigned range, std::unique_ptr<Client>& client) {
    std::swap(by_range[range], client);
    present = by_range[range] ? present | ring::only(range) : present & ~ring::only(range);
  }

  std::array<std::unique_ptr<Client>, transport::Sharing::kRanges> by_range;
  ClientSet present = 0;
};

class Forwarder : NonMovable {
 public:
  struct Counters {
    uint64_t sent = 0;
    uint64_t received = 0;
    uint64_t turned_round = 0;
    // These frames arrived for a range that no client has, or were not for this host.
    uint64_t unclaimed = 0;
  };

  // `ports` has an entry for each plane, which is null if another forwarder has that plane. The
  // forwarder of the first plane also turns round the frames within the host.
  Forwarder(FrameRules& rules, const Clients& clients, wire::FramePool& pool,
            std::vector<engine::Port*> ports, uint64_t seed);
  ~Forwarder();

  // Returns whether any frame moved.
  bool poll(Instant now);

  HostAgent& agent() { return agent_; }
  const Counters& counters() const { return counters_; }

 private:
  // In its turn a client sends up to kTurnBytes or kTurnFrames, so that all get an equal share of a
  // full port. A new turn starts while the burst has fewer than kBurst frames.
  static constexpr size_t kTurnBytes = 16 << 10;
  static constexpr size_t kTurnFrames = 16;
  static constexpr size_t kBurst = 16;

  // These frames wait for room in a port.
  struct Burst {
    std::array<wire::Frame, kBurst + kTurnFrames> frames;
    size_t first = 0;
    size_t end = 0;
  };

  bool receive(path::Plane plane, Instant now);
  bool transmit(path::Plane plane, Instant now);
  bool turn_round();
  // Gives the clients turns on a pair of rings, and returns how many frames they had. `forward` is
  // called with a copy of each frame and its sender's range, and returns false to refuse the frame.
  template <typename Forward>
  size_t take_turns(unsigned pair, Forward forward);
  void give(ClientSet receivers, unsigned pair, std::span<const uint8_t> frame);
  void flush_clients(unsigned pair);

  FrameRules& rules_;
  const Clients& clients_;
  wire::FramePool& pool_;
  std::vector<engine::Port*> ports_;
  HostAgent agent_;
  std::array<Burst, path::kMaxPlanes> bursts_{};
  // This range had the last turn on each pair of rings.
  std::array<unsigned, sharing::kRingPairs> last_turn_{};
  ClientSet unflushed_ = 0;
  // The next frame is copied into the last of these empty buffers.
  std::array<wire::Frame, kBurst> stock_{};
  size_t stock_size_ = 0;
  Counters counters_;
};

}  // namespace mrc::serve
