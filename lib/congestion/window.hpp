#pragma once

#include <cstdint>

namespace mrc::congestion {

// Limits the bytes that a QP has in the network. The requester sees congestion control through
// these calls alone; this window has a fixed size. All sizes are nominal (wire::nominal_size).
class Window {
 public:
  explicit Window(uint32_t size) : size_(size) {}

  bool has_room(uint32_t after_sending = 0) const { return in_flight_ + after_sending < size_; }

  void on_sent(uint32_t bytes) { in_flight_ += bytes; }
  void on_delivered(uint32_t bytes) { in_flight_ -= bytes; }
  void on_lost(uint32_t bytes) { in_flight_ -= bytes; }

 private:
  uint32_t size_;
  uint32_t in_flight_ = 0;
};

}  // namespace mrc::congestion
