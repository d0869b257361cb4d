#pragma once

#include <array>
#include <span>

#include "link/counters.hpp"
#include "topology/plane.hpp"
#include "wire/frame.hpp"

namespace mrc::transport {

// Where QPs leave finished frames for the engine to send: a queue for each plane, and one for
// frames to this very device. Empty buffers are taken from the pool a burst at a time.
class Outbox : NonMovable {
 public:
  using QueueIndex = uint8_t;
  static constexpr QueueIndex kLoopback = path::kMaxPlanes;

  Outbox(wire::FramePool& pool, Counters& counters, size_t data_capacity)
      : pool_(pool), counters_(counters), data_capacity_(data_capacity) {}
  ~Outbox();

  // The buffer for the next frame of `queue`, or null if there is no room. commit() uses it up.
  uint8_t* buffer_for(QueueIndex queue) {
    if (queues_[queue].size == kQueueCapacity || (stock_size_ == 0 && !restock())) return nullptr;
    return stock_[stock_size_ - 1].data;
  }

  void commit(QueueIndex queue, uint32_t frame_size) {
    Queue& target = queues_[queue];
    const wire::Frame& buffer = stock_[--stock_size_];
    target.frames[target.size++] = {buffer.data, buffer.handle, frame_size};
    occupied_.insert(queue);
    if (target.size >= data_capacity_) open_.erase(queue);
  }

  // The queues that take data now. The rest of each queue is kept for acknowledgements and probes.
  path::PlaneSet open() const { return open_; }

  path::PlaneSet occupied() const { return occupied_; }
  std::span<wire::Frame> waiting(QueueIndex queue) {
    return std::span(queues_[queue].frames).first(queues_[queue].size);
  }
  // The first `count` waiting frames have gone. A queue with frames left over takes no data.
  void taken(QueueIndex queue, size_t count);
  void set_link(QueueIndex queue, bool up);
  bool link_up(QueueIndex queue) const { return up_.contains(queue); }
  path::PlaneSet linked() const { return up_; }

 private:
  static constexpr size_t kQueueCapacity = 256;

  struct Queue {
    size_t size = 0;
    std::array<wire::Frame, kQueueCapacity> frames;
  };

  bool restock();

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
