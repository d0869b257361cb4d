// Two engines and the links between them, in virtual time.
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

struct Fabric {
  path::Plane planes = 4;
  path::Routing routing{.mode = path::RoutingMode::kSrv6};
  bool ipv4 = false;
  uint32_t window_bytes = 1 << 20;
  size_t deferred_capacity = 1024;
  uint64_t seed = 1;
  bool discovery = false;  // else next hops are given
  unsigned engines = 1;    // per host; a hash of the EV picks the one that a frame comes to
};

// What a host's engines share.
struct Host : NonMovable {
  Host(const Fabric& fabric, int number)
      : memory(mix(fabric.seed) + number), exchange(fabric.engines) {}

  transport::MemoryTable memory;
  transport::Directory directory;
  engine::Exchange exchange;
};

// One engine. The even numbers are on one host, and the odd ones on the other.
struct Node : NonMovable {
  Node(const Fabric& fabric, Host& host, int number);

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
  Instant stalled_until = kLongAgo;  // as if it had lost its core
  uint64_t polls = 0;
  uint64_t allocations = 0;  // made while polling
};

// A frame on its way, for a test to watch or tamper with.
struct Flight {
  int from;
  path::Plane plane;
  Bytes bytes;
  Duration delay = 5us;
  bool lost = false;

  wire::Packet packet() const;
  wire::Opcode opcode() const { return packet().bth->opcode; }
  wire::Psn psn() const { return packet().bth->psn(); }
  // As a switch would, to the outermost header.
  void set_traffic_class(wire::TrafficClass traffic_class);
};

class Testbed : NonMovable {
 public:
  explicit Testbed(const Fabric& fabric = {});

  Node& node(int number) { return nodes_.at(number); }
  Instant now() const { return now_; }
  void launch(const Flight& flight);

  // False if the time ran out. `done` is asked after every poll.
  bool run_until(const std::function<bool()>& done, Duration at_most = 10s);
  void run_for(Duration time) {
    run_until([] { return false; }, time);
  }

  std::function<void(Flight&)> tamper = [](Flight&) {};

 private:
  Instant now_{1s};
  std::deque<Host> hosts_;
  std::deque<Node> nodes_;
};

}  // namespace mrc::test
