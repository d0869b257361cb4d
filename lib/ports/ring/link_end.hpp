// One process's end of the default device's link (see layout.hpp). It lends frame buffers, sends
// each frame to the end that its destination MAC address names, and collects the frames of the
// other ends by plane. One thread at a time may use it, except where a function says otherwise.
//
// The link behaves like a switch. Its ports are always up, and it drops a frame whose end is
// absent. A full ring holds the sender back, but only briefly: the ports are shared by the frames
// to all ends, so the frames to an end that has stopped reading are then dropped.
//
// The first frame to or from a process maps its segment, which takes a few system calls.
#pragma once

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "base/ring.hpp"
#include "ports/ring/ring_reader.hpp"
#include "ports/ring/ring_writer.hpp"
#include "ports/ring/segment.hpp"

namespace mrc::ring {

class LinkEnd : NonMovable {
 public:
  // The frames to an end that releases nothing for this long are dropped, if its ring is full.
  static constexpr Duration kLongestStall = 2ms;

  // Makes the segment of end number `end`, and enters it in `table`. The caller may hold up to
  // `own_frames` buffers at once. `nonce` is a random number.
  LinkEnd(Table& table, unsigned end, size_t own_frames, uint32_t nonce);

  // These two functions act like those of a FramePool. release() also takes received frames.
  bool allocate(std::span<wire::Frame> frames);
  void release(std::span<const wire::Frame> frames);

  // These three functions act like those of a Port. A received frame stays in the sender's memory,
  // and cannot be written.
  size_t receive(path::Plane plane, std::span<wire::Frame> frames, Instant now) {
    if (waiting_ == 0 && plane == 0) collect(now);
    return waiting_ == 0 ? 0 : take_waiting(plane, frames);
  }
  // Returns false if receive() would do nothing. The thread that receives may call this at any
  // time.
  bool may_receive(path::Plane plane) const { return plane == 0 || !arrived_[plane].empty(); }
  size_t transmit(path::Plane plane, std::span<const wire::Frame> frames, Instant now);
  void flush();

  // Any thread may call the remaining functions.

  // Returns the ends whose segments are mapped.
  EndSet peers() const { return peers_.load(std::memory_order_relaxed); }
  // Reports that the process with this token has ended. A later receive() unmaps its segment.
  void on_departure(unsigned end, Token token);
  // Counts the frames of a plane that could not be sent, and the descriptors that were invalid.
  uint64_t errors(path::Plane plane) const {
    return errors_[plane].load(std::memory_order_relaxed);
  }
  // Returns the errno value with which a live end's segment last failed to map, or 0 if none has
  // since the last call.
  int take_mapping_error() { return mapping_error_.exchange(0); }
  // Returns how many buffers have ever been used, and so take up memory.
  size_t buffers_touched() const { return touched_; }

 private:
  struct Peer {
    Segment segment;
    RingWriter writer;
    // The ring is no longer polled once it has been empty until this time.
    Instant quiet_at = kLongAgo;
    // The segment with this token failed to map, and is not tried again before `retry_at`.
    Token unreachable = Token::kNone;
    Instant retry_at = kLongAgo;
    RingReader reader;
  };

  // Moves whole bursts from the senders' rings to `arrived_`.
  void collect(Instant now);
  // Does that for one sender, and returns the bytes.
  size_t collect_from(unsigned end);
  size_t take_waiting(path::Plane plane, std::span<wire::Frame> frames);
  // Stops polling a sender whose ring is empty.
  void stop_polling(unsigned end, Instant now);
  // Returns whether `peers_by_end_[end]` is the process that now has the end, after making it so if
  // possible.
  bool connect(unsigned end, Instant now) {
    const Token token = table_[end].token.load(std::memory_order_acquire);
    const Segment& segment = peers_by_end_[end].segment;
    return token == segment.token() ? static_cast<bool>(segment) : reconnect(end, token, now);
  }
  bool reconnect(unsigned end, Token token, Instant now);
  // Returns how many more frames the ring to `end` may take.
  uint32_t room_for(unsigned end) const;
  void reclaim(unsigned end);
  uint32_t index_of(const wire::Frame& frame) const;
  void drop(path::Plane plane, const wire::Frame& frame);

  Table& table_;
  unsigned end_;
  Segment own_;
  // The free buffers are those in `free_`, and all from number `touched_` on. The stack hands out
  // the buffers that were used last, so memory grows only with the frames that are in use at once.
  std::vector<uint32_t> free_;
  uint32_t free_count_ = 0;
  uint32_t touched_ = 0;
  // The other ends hold this many buffers in all.
  uint32_t held_ = 0;
  EndSet holders_ = 0;
  // These ends have frames that flush() has yet to publish.
  EndSet unflushed_ = 0;
  std::atomic<EndSet> peers_ = 0;
  // The senders take turns to be read first, and this one was read last.
  unsigned last_read_ = 0;
  // This counts the frames in `arrived_`.
  size_t waiting_ = 0;
  std::array<Ring<wire::Frame>, config::kLocalPlanes> arrived_;
  std::array<std::atomic<uint64_t>, config::kLocalPlanes> errors_{};
  std::atomic<int> mapping_error_ = 0;
  std::array<Peer, config::kLocalEnds> peers_by_end_;
};

}  // namespace mrc::ring
