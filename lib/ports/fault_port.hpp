#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "base/ring.hpp"
#include "config/faults.hpp"
#include "engine/port.hpp"
#include "wire/packet.hpp"

namespace mrc::engine {

// When a device saw its first data packet, on any plane: outages are counted from then.
class FaultEpoch {
 public:
  explicit FaultEpoch(const wire::Dialect& dialect) : dialect_(dialect) {}

  void observe(std::span<const wire::Frame> frames, Instant now);
  bool within(const config::Outage& outage, Instant now) const {
    const Instant start = start_;
    return start != kNever && now - start >= outage.from && now - start < outage.until;
  }

 private:
  wire::Dialect dialect_;
  std::atomic<Instant> start_ = kNever;
};

// Makes a port misbehave. What it sends may be lost, doubled, corrupted or held back, and then
// crosses a link of limited rate and some delay.
class FaultPort final : public Port {
 public:
  // A reordered frame is let go after this long, if too few frames follow it.
  static constexpr Duration kLongestHold = 200us;

  FaultPort(Port& inner, wire::FramePool& pool, config::Faults faults, FaultEpoch& epoch,
            uint64_t seed);
  ~FaultPort() override;

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  Instant deadline() const override;
  uint8_t backlog() override { return inner_.backlog(); }

 private:
  struct Held {
    wire::Frame frame;
    uint64_t until_count;
    Instant until;
  };
  struct Travelling {
    wire::Frame frame;
    Instant arrives;
  };

  bool is_down(Instant now) const;
  void impair(wire::Frame frame, Instant now);
  void hold_or_launch(const wire::Frame& frame, Instant now);
  void release_held(Instant now);
  void launch(const wire::Frame& frame, Instant now);
  void deliver_arrived(Instant now);
  void discard(const wire::Frame& frame) { pool_.release({&frame, 1}); }

  Port& inner_;
  wire::FramePool& pool_;
  config::Faults faults_;
  FaultEpoch& epoch_;
  Random random_;
  uint64_t count_ = 0;
  std::vector<Held> held_;
  Ring<Instant> queued_;  // when each frame in the rate limiter's queue will have left it
  Instant link_free_at_ = kLongAgo;
  Ring<Travelling> travelling_;
};

}  // namespace mrc::engine
