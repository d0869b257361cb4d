// A host in the simulator. The host runs the production engine on ports that lead into a modelled
// network, with frame buffers from the heap and with virtual time. A host's work takes no virtual
// time, unless the scenario lists the host as a SlowHost, which receives at a limited rate.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/engine.hpp"
#include "fabric/network.hpp"
#include "sim/scenario.hpp"

namespace mrc::sim {

// A frame pool on the heap. The pool grows on demand, so allocate() never returns false.
class HeapFrames final : public wire::FramePool {
 public:
  bool allocate(std::span<wire::Frame> frames) override;
  void release(std::span<const wire::Frame> frames) override {
    for (const wire::Frame& frame : frames) free_.push_back(frame.data);
  }

 private:
  std::vector<std::unique_ptr<std::array<uint8_t, wire::kFrameCapacity>>> buffers_;
  std::vector<uint8_t*> free_;
};

class SimulatedHost : NonMovable {
 public:
  using Tap = std::function<void(const wire::Frame&, Instant)>;

  // `number` is the host's number in the fabric, and `completions` is the size of its only CQ.
  // `placer` is called in place of copying a payload into memory. Unless `tap` is empty, it is
  // called with each frame that the host sends. The host keeps references to `network`, `pool` and
  // `tap`.
  SimulatedHost(const Scenario& scenario, uint32_t number, size_t completions,
                fabric::Network& network, wire::FramePool& pool, transport::Placer placer,
                const Tap& tap);

  engine::Engine& engine() { return engine_; }
  transport::EngineShared& shared() { return shared_; }
  transport::MemoryTable& memory() { return memory_; }
  transport::CompletionQueue& completions() { return completions_; }
  const wire::IpAddress& address() const { return shared_.settings.address; }
  // Counts the frames that were dropped at a full receive ring. Only a slow host's rings can fill.
  uint64_t ring_drops() const { return ring_drops_; }

  // Puts a frame from the network into a port's receive ring, and takes ownership of the frame.
  void take_in(path::Plane plane, const wire::Frame& frame);
  void set_link(path::Plane plane, bool up) { ports_[plane].up = up; }
  // Runs the engine once. The caller must wait for deadline(), or a slow host exceeds its rate.
  void poll(Instant now);
  // Returns when poll() should next be called. take_in() may bring that time forward.
  Instant deadline() const { return std::max(engine_.deadline(), busy_until_); }

 private:
  struct Port final : engine::Port {
    Port(SimulatedHost& owner, fabric::Node node) : engine::Port(up), host(owner), self(node) {}

    size_t receive(std::span<wire::Frame> frames, Instant now) override;
    size_t transmit(std::span<wire::Frame> frames, Instant now) override;
    Instant deadline() const override { return inbox.empty() ? room_at : kLongAgo; }
    // Returns how full `inbox` is, in whole quarters of SlowHost::ring, from 0 to 3. The engine
    // slows senders down by this figure. A host that is not slow returns 0.
    uint8_t backlog() override;

    std::atomic<bool> up = true;
    SimulatedHost& host;
    // This is the port's place in the fabric: the host's number and the plane.
    fabric::Node self;
    // This is the receive ring.
    Ring<wire::Frame> inbox;
    // If transmit() refused a frame, this is when the host's link will be free to take it.
    Instant room_at = kNever;
  };

  std::vector<engine::Port*> make_ports(uint32_t number, path::Plane planes);

  fabric::Network& network_;
  wire::FramePool& pool_;
  const Tap& tap_;
  // This holds the host's limits if it is a slow host, and is otherwise empty.
  std::optional<SlowHost> slow_;
  // A slow host pauses after each poll, for as long as the bytes that the poll received would take
  // at SlowHost::bits_per_second. The pause ends at this time.
  Instant busy_until_ = kLongAgo;
  // The current poll has received this many bytes, counting fabric::kFrameGap for each frame.
  uint64_t bytes_taken_ = 0;
  uint64_t ring_drops_ = 0;

  transport::MemoryTable memory_;
  transport::Directory directory_;
  transport::EngineShared shared_;
  // The 1 is the number of engines. An Engine needs an Exchange, through which engines pass frames
  // to each other, even if it is the only engine.
  engine::Exchange exchange_{1};
  std::deque<Port> ports_;
  engine::Engine engine_;
  transport::CompletionQueue completions_;
};

}  // namespace mrc::sim
