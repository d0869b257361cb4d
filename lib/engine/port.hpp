// The interface through which an engine sends and receives Ethernet frames. A Port is one engine's
// pair of queues on one Ethernet port. Drivers implement the interface, and so do the wrappers that
// inject faults and capture frames.
//
// All ports of an engine share the engine's FramePool. Whoever owns a frame must pass it on, or
// release its buffer to that pool. The engine calls a Port only under the engine's lock, so no
// function may block.
#pragma once

#include <atomic>
#include <span>

#include "base/time.hpp"
#include "wire/frame.hpp"

namespace mrc::engine {

class Port : NonMovable {
 public:
  // `link` is true while the port's link is up. The driver owns the flag, and may change it at any
  // time, from any thread.
  explicit Port(const std::atomic<bool>& link) : link_(link) {}
  virtual ~Port() = default;

  // Fills the start of `frames`, and returns the number of frames. The caller then owns those
  // frames.
  virtual size_t receive(std::span<wire::Frame> frames, Instant now) = 0;
  // Takes ownership of frames from the start of `frames`, and returns how many. The rest remain the
  // caller's, to offer again later, because the transmit ring is full or the port cannot send now.
  virtual size_t transmit(std::span<wire::Frame> frames, Instant now) = 0;
  // A port may hold back what transmit() took until this call, which follows the bursts of all the
  // planes. The default device thus gives its peer those bursts at once.
  virtual void flush() {}
  // Returns when receive() must next be called, even if no frame arrives. A port that delays frames
  // uses that call to send them.
  virtual Instant deadline() const { return kNever; }

  // Returns how many whole quarters of the receive ring hold unread frames, from 0 to 3. A port
  // whose ring cannot overflow returns 0. Responders use the figure to slow their senders down. The
  // engine asks only after receive() has filled all of `frames`.
  virtual uint8_t backlog() { return 0; }

  const std::atomic<bool>& link() const { return link_; }

 private:
  const std::atomic<bool>& link_;
};

}  // namespace mrc::engine
