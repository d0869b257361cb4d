// Fault injection: a wrapper around any Port, which imitates a bad link.
//
// An outgoing frame may be lost, duplicated, corrupted or reordered, and then crosses a simulated
// link with a rate limit and a delay. Incoming frames are affected only by outages, which drop the
// frames of both directions.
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

// The time at which a device saw its first data packet, on any port. Outages are timed from then.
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

class FaultPort final : public Port {
 public:
  // A frame that is held for reordering is released after this long, if too few frames follow it.
  static constexpr Duration kLongestHold = 200us;

  FaultPort(Port& inner, wire::FramePool& pool, config::Faults faults, FaultEpoch& epoch,
            uint64_t seed);
  ~FaultPort() override;

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  Instant deadline() const override;
  uint8_t backlog() override { return inner_.backlog(); }

 private:
  // A frame that is held for reordering, until `count_` reaches `until_count` or the time is
  // `until`.
  struct Held {
    wire::Frame frame;
    uint64_t until_count;
    Instant until;
  };
  // A frame on the simulated link. On arrival the frame goes to the inner port.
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
  // For each frame in the rate limiter's queue, this holds the time at which the frame will have
  // left.
  Ring<Instant> queued_;
  Instant link_free_at_ = kLongAgo;
  Ring<Travelling> travelling_;
};

}  // namespace mrc::engine
