// The transmit queues in which QPs leave finished frames for the engine to send. There is a queue
// for each plane (each port of the device), and a loopback queue for frames to this device itself.
//
// A queue closes to data packets once it holds `data_capacity` frames, well before it is full at
// 256, so that acknowledgements and probes still find room. buffer_for() does not enforce that
// limit, so senders of data must check open(). Empty buffers are taken from the pool a burst at a
// time.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "link/counters.hpp"
#include "topology/plane.hpp"
#include "wire/frame.hpp"

namespace mrc::transport {

class Outbox : NonMovable {
 public:
  // A queue's index is its plane's number, or kLoopback. A PlaneSet here may contain kLoopback too.
  using QueueIndex = uint8_t;
  static constexpr QueueIndex kLoopback = path::kMaxPlanes;

  Outbox(wire::FramePool& pool, Counters& counters, size_t data_capacity)
      : pool_(pool), counters_(counters), data_capacity_(data_capacity) {}
  ~Outbox();

  // Returns the buffer in which to build the next frame, or null if `queue` is full or the pool is
  // empty. The same buffer is returned until commit() queues the frame.
  uint8_t* buffer_for(QueueIndex queue) {
    if (queues_[queue].size == kQueueCapacity || (stock_size_ == 0 && !restock())) return nullptr;
    return stock_[stock_size_ - 1].data;
  }

  // Returns the buffer that buffer_for() is likely to return after the next commit(), or null.
  const uint8_t* buffer_after_next() const {
    return stock_size_ >= 2 ? stock_[stock_size_ - 2].data : nullptr;
  }

  // Queues the frame that the caller has built in the buffer from buffer_for().
  void commit(QueueIndex queue, uint32_t frame_size) {
    const wire::Frame& buffer = stock_[--stock_size_];
    append(queue, 1)[0] = {buffer.data, buffer.handle, frame_size};
    if (queues_[queue].size >= data_capacity_) open_.erase(queue);
  }

  // The next three functions do the same for a run of frames. room_while_open() returns how many
  // frames an open queue takes without closing. append() must stay within that, and returns the
  // entries for the caller to fill.
  size_t room_while_open(QueueIndex queue) const {
    return data_capacity_ - queues_[queue].size - 1;
  }
  bool allocate(std::span<wire::Frame> frames) { return pool_.allocate(frames); }
  std::span<wire::Frame> append(QueueIndex queue, size_t count) {
    Queue& target = queues_[queue];
    occupied_.insert(queue);
    return {&target.frames[std::exchange(target.size, target.size + count)], count};
  }

  // Returns the queues that accept data packets now. A queue whose link is down is never open.
  path::PlaneSet open() const { return open_; }

  // Returns the queues that have frames waiting.
  path::PlaneSet occupied() const { return occupied_; }
  std::span<wire::Frame> waiting(QueueIndex queue) {
    return std::span(queues_[queue].frames).first(queues_[queue].size);
  }
  // Removes the first `count` waiting frames, whose buffers the caller has sent or released. If
  // frames are left, the port is not keeping up, so the queue stays closed to data until a later
  // call empties it.
  void taken(QueueIndex queue, size_t count) {
    if (count != queues_[queue].size) return keep_rest(queue, count);
    queues_[queue].size = 0;
    occupied_.erase(queue);
    open_.set(queue, up_.contains(queue));
  }
  // Records whether the queue's port is up. A disabled port counts as down, and every queue is down
  // at first. linked() returns the queues whose ports are up.
  void set_link(QueueIndex queue, bool up);
  bool link_up(QueueIndex queue) const { return up_.contains(queue); }
  path::PlaneSet linked() const { return up_; }

 private:
  static constexpr size_t kQueueCapacity = 256;

  struct Queue {
    size_t size = 0;
    std::array<wire::Frame, kQueueCapacity> frames;
  };

  // Refills `stock_`, the supply of empty buffers. Returns false if the pool has too few.
  bool restock();
  void keep_rest(QueueIndex queue, size_t count);

  wire::FramePool& pool_;
  Counters& counters_;
  size_t data_capacity_;
  path::PlaneSet up_;
  path::PlaneSet open_;
  path::PlaneSet occupied_;
  size_t stock_size_ = 0;
  std::array<wire::Frame, 16> stock_{};
  std::array<Queue, kLoopback + 1> queues_{};
};

}  // namespace mrc::transport
