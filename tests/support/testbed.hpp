// Two simulated hosts for unit tests. Each host has real engines on in-memory ports, and one link
// for each plane (an independent network, reached through one port) joins the hosts. Everything
// runs on the caller's thread in virtual time, which advances only in run_until() and run_for().
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/engine.hpp"

namespace mrc::test {

using Bytes = std::vector<uint8_t>;

// A frame pool on the heap. A test lowers `limit` to exhaust the pool.
class HeapPool final : public wire::FramePool {
 public:
  bool allocate(std::span<wire::Frame> frames) override;
  void release(std::span<const wire::Frame> frames) override;
  size_t in_use() const { return buffers_.size() - free_.size(); }

  size_t limit = SIZE_MAX;

 private:
  std::vector<Bytes> buffers_;
  std::vector<uint8_t*> free_;
};

// A port that receives the frames in `inbox` when they are due, and sends to `on_transmit`.
class TestPort final : public engine::Port {
 public:
  explicit TestPort(HeapPool& pool) : Port(up), pool_(pool) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  Instant deadline() const override { return inbox.empty() ? kNever : inbox.begin()->first; }

  uint8_t backlog() override { return quarters_full; }

  std::atomic<bool> up = true;
  uint8_t quarters_full = 0;
  std::multimap<Instant, Bytes> inbox;
  std::function<void(Bytes, Instant)> on_transmit;
  std::function<bool()> ring_full = [] { return false; };
  size_t burst = SIZE_MAX;

 private:
  HeapPool& pool_;
};

// The shape of a Testbed, and the settings of its hosts.
struct TestFabric {
  path::Plane planes = 4;
  path::Routing routing{.mode = path::RoutingMode::kSrv6};
  bool ipv4 = false;
  uint32_t window_bytes = 1 << 20;
  size_t deferred_capacity = 1024;
  uint64_t seed = 1;
  // If this is true, next hops are found by neighbour discovery instead of being configured.
  bool discovery = false;
  // Each host has this many engines. A hash of a frame's UDP source port picks the one that
  // receives the frame, as RSS would.
  unsigned engines = 1;
};

// The tables that the engines of one host share.
struct TestHost : NonMovable {
  TestHost(const TestFabric& fabric, int number)
      : memory(mix(fabric.seed) + number), exchange(fabric.engines) {}

  transport::MemoryTable memory;
  transport::Directory directory;
  engine::Exchange exchange;
};

// One engine with its ports. Even-numbered nodes are on host 0, and odd-numbered nodes on host 1.
struct TestNode : NonMovable {
  TestNode(const TestFabric& fabric, TestHost& host, int number);

  const wire::IpAddress& address() const { return shared.settings.address; }
  const transport::Counters& counters() const { return shared.counters; }
  uint64_t packets_sent() const {
    return counters().total(&transport::PlaneCounters::packets_sent);
  }

  HeapPool pool;
  transport::MemoryTable& memory;
  transport::EngineShared shared;
  std::vector<std::unique_ptr<TestPort>> ports;
  engine::Engine engine;
  // The engine is not polled before this time, as if its thread had been descheduled.
  Instant stalled_until = kLongAgo;
  uint64_t polls = 0;
  uint64_t allocations = 0;  // This counts the heap allocations made during polls.
};

// A frame in flight from host `from`, which a test may inspect, change, delay or drop.
struct Flight {
  int from;
  path::Plane plane;
  Bytes bytes;
  Duration delay = 5us;
  bool lost = false;

  wire::Packet packet() const;
  wire::Opcode opcode() const { return packet().bth->opcode; }
  wire::Psn psn() const { return packet().bth->psn(); }
  // Rewrites the DSCP and ECN bits of the outermost IP header, as a switch would.
  void set_traffic_class(wire::TrafficClass traffic_class);
};

class Testbed : NonMovable {
 public:
  explicit Testbed(const TestFabric& fabric = {});

  TestNode& node(int number) { return nodes_.at(number); }
  Instant now() const { return now_; }
  // Puts a frame on its link without passing the frame to `tamper`.
  void launch(const Flight& flight);

  // Polls the engines until `done`, which is called after every poll, returns true. Returns false
  // if the time runs out first.
  bool run_until(const std::function<bool()>& done, Duration at_most = 10s);
  void run_for(Duration time) {
    run_until([] { return false; }, time);
  }

  // This hook is called with every frame that an engine sends.
  std::function<void(Flight&)> tamper = [](Flight&) {};

 private:
  Instant now_{1s};
  std::deque<TestHost> hosts_;
  std::deque<TestNode> nodes_;
};

}  // namespace mrc::test
