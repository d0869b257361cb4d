#pragma once

#include <atomic>
#include <span>

#include "base/time.hpp"
#include "wire/frame.hpp"

namespace mrc::engine {

// One engine's queues on one plane's Ethernet port. An engine's ports share its FramePool.
class Port : NonMovable {
 public:
  // The driver may change `link` at any time, from any thread.
  explicit Port(const std::atomic<bool>& link) : link_(link) {}
  virtual ~Port() = default;

  // Fills a prefix of `frames`, which the caller then owns.
  virtual size_t receive(std::span<wire::Frame> frames, Instant now) = 0;
  // Takes over a prefix of `frames`. The rest found the ring full.
  virtual size_t transmit(std::span<wire::Frame> frames, Instant now) = 0;
  // When receive() must be called next, even if nothing arrives.
  virtual Instant deadline() const { return kNever; }

  // In quarters, 0 to 3, of a receive ring that drops what does not fit. Asked after a full burst.
  virtual uint8_t backlog() { return 0; }

  const std::atomic<bool>& link() const { return link_; }

 private:
  const std::atomic<bool>& link_;
};

}  // namespace mrc::engine
