// Fault injection: a wrapper around any Port, which imitates a bad link.
//
// An outgoing frame may be lost, duplicated, corrupted or reordered, and then crosses a simulated
// link with a rate limit and a delay. An outage drops the frames of both directions, while link()
// still reports the link as up. No other fault affects incoming frames.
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

// The time at which a device first sent or received a data packet, on any port. Outages are timed
// from then.
class FaultEpoch {
 public:
  explicit FaultEpoch(const wire::Dialect& dialect) : dialect_(dialect) {}

  // Starts the epoch at `now`, if it has not started and `frames` include a write packet.
  void observe(std::span<const wire::Frame> frames, Instant now);
  // Returns whether `outage` is in force at `now`.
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
  // To reorder a frame, the port holds it back until a random number of later frames have passed.
  // If too few frames follow, the frame is released after this long.
  static constexpr Duration kLongestHold = 200us;

  // `pool` is the engine's, and needs faults.frames_held() spare buffers for the frames that wait
  // here. All of a device's ports share `epoch`. `seed` decides which frames the faults hit.
  FaultPort(Port& inner, wire::FramePool& pool, config::Faults faults, FaultEpoch& epoch,
            uint64_t seed);
  ~FaultPort() override;

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  void flush() override { inner_.flush(); }
  Instant deadline() const override;
  uint8_t backlog() override { return inner_.backlog(); }

 private:
  // A frame that is held back for reordering, until `count_` reaches `until_count` or the time
  // reaches `until`, whichever comes first.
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
  // A link that only loses frames holds none, and so need not cost what the functions below do.
  size_t transmit_with_loss(std::span<wire::Frame> frames, Instant now);
  // An outgoing frame passes through the next five functions in order. impair() loses, duplicates
  // or corrupts the frame.
  void impair(wire::Frame frame, Instant now);
  // Either holds the frame back for reordering, or launches it at once.
  void hold_or_launch(const wire::Frame& frame, Instant now);
  // Launches the held frames that are due.
  void release_held(Instant now);
  // Puts the frame on the simulated link, or drops the frame if the rate limiter's queue is full.
  void launch(const wire::Frame& frame, Instant now);
  // Gives the inner port the frames that have crossed the simulated link.
  void deliver_arrived(Instant now);
  void discard(const wire::Frame& frame) { pool_.release({&frame, 1}); }

  Port& inner_;
  wire::FramePool& pool_;
  config::Faults faults_;
  bool only_loses_;
  FaultEpoch& epoch_;
  Random random_;
  // Counts the frames that have reached hold_or_launch().
  uint64_t count_ = 0;
  std::vector<Held> held_;
  // For each frame in the rate limiter's queue, this holds the time at which the frame will have
  // left.
  Ring<Instant> queued_;
  // At this time the last frame in the rate limiter's queue will have left.
  Instant link_free_at_ = kLongAgo;
  Ring<Travelling> travelling_;
};

}  // namespace mrc::engine
